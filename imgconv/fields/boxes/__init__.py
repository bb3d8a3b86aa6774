"""`--boxes`: each image's boxes, moved as its pixels are and clipped to the picture."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.core import notation, remote
from imgconv.core.errors import ImageError, ImgconvError, UsageError, counted, listed
from imgconv.core.losses import Losses
from imgconv.core.page import Array
from imgconv.core.text import PathLike
from imgconv.fields.boxes import coco, voc, yolo
from imgconv.fields.boxes.annotations import Annotations, Objects, files_under
from imgconv.fields.class_lists import Classes, classes_file, read_classes
from imgconv.fields.field import Field, Placed, Rows
from imgconv.sources.listing import Listing
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin

FORMATS = (coco, voc, yolo)
_DEFAULTS = {"crowd": "drop", "difficult": "keep"}
_NO_OBJECTS = Objects()
_SLIVER = 1e-4  # of a pixel: what rounding leaves of a box that only touches the edge


def create(
    listing: Listing, boxes: PathLike, classes: Classes = None, box_classes: Classes = None, **marked: str
) -> list[Field]:
    path = os.fspath(boxes)
    if remote.is_url(path) and not coco.recognises(path):
        raise ImgconvError(f"--boxes {remote.shown(path)}: only a COCO .json is read at a URL. Download it first.")
    format = next((format for format in FORMATS if format.recognises(path)), None)
    if format is None:
        raise _unknown(path)
    annotations: Annotations = format.read(path)
    listing.unignore(annotations.files)
    if unused := marked.keys() - {annotations.mark}:
        raise UsageError(f"--{min(unused)} does not apply: the format of {remote.shown(path)} has no such boxes.")
    mark = annotations.mark
    keeps = not mark or notation.word(f"--{mark}", marked.get(mark, _DEFAULTS[mark]), ("keep", "drop")) == "keep"
    return [Boxes(annotations, box_classes if classes is None else classes, keeps)]


def _unknown(path: str) -> ImgconvError:
    if inside := list(files_under(path, ".json", []).values()):
        return ImgconvError(f"--boxes {path}: COCO is read one file at a time. Give one of {listed(inside)}.")
    cause = "it is not" if os.path.exists(path) else "there is no such file or folder. Give"
    return ImgconvError(f"--boxes {path}: {cause} a COCO .json, a YOLO .yaml, or a folder of .txt or .xml files.")


class Boxes(Field):
    follows = True
    arrays = ("boxes", "box_labels", "box_samples")
    sentences: ClassVar = {
        "boxes_lost": ("box|boxes", "left out {} with no area inside the picture ({})"),
        "boxes_clipped": ("box|boxes", "clipped {} to the picture ({})"),
        "crowd_dropped": ("crowd box|crowd boxes", "left out {} ({}); --crowd keep keeps them"),
        "crowd_kept": ("crowd box|crowd boxes", "kept {} ({}), unmarked"),
        "difficult_dropped": ("difficult box|difficult boxes", "left out {} ({})"),
        "difficult_kept": ("difficult box|difficult boxes", "kept {} ({}); --difficult drop leaves them out"),
    }
    index: Annotations

    def __init__(self, annotations: Annotations, classes: Classes, keeps_marked: bool) -> None:
        self.index, self.mark, self.keeps_marked = annotations, annotations.mark, keeps_marked
        self.classes_file = classes_file(classes)
        self.classes = read_classes(classes, of_boxes=annotations.classes) or annotations.classes
        self.labels = _renumbering(annotations.classes, self.classes)
        self.unannotated: list[str] = []

    def pair(self, source: Source) -> Objects:
        objects = self.index.find(source)
        if objects is None:
            self.unannotated.append(source.name)
            return _NO_OBJECTS
        if -1 in self.labels:
            for label in objects.rows()[:, 4].astype(int):
                if self.labels[label] < 0:
                    raise ImageError(f"it has a box of {self.index.classes[label]!r}, which the given classes lack.")
        return objects

    def describe(self) -> Any:
        return [self.classes, self.labels, self.keeps_marked]

    def follow(self, loaded: Objects, placed: Placed) -> dict[str, Array]:
        stated, size = loaded.size, placed.origin.size
        if stated and stated != size:
            if stated[::-1] != size:
                way_out = "Its orientation cannot explain that. Was it resized after it was annotated?"
            elif placed.file.orientation <= 4:
                way_out = "It was turned after it was annotated, or has lost its EXIF orientation."
            elif placed.transform.recipe.orient:
                way_out = "The boxes are for its stored orientation, which --no-orient keeps."
            else:
                way_out = "The boxes are for its upright orientation. Drop --no-orient."
            raise ImageError("it is {}x{}, but its annotation says {}x{}. {}".format(*size, *stated, way_out))
        return {}

    def finish(
        self, annotations: Sequence[Objects], origins: Sequence[Origin], manifest: Manifest, losses: Losses
    ) -> Iterator[Rows]:
        manifest.box_classes = self.classes
        found = [np.empty((0, 6))]
        for name, group in groupby(range(len(origins)), manifest.names.__getitem__):  # an image's pages and patches
            samples = list(group)
            counts: dict[str, int] = {}
            found += self._placed(annotations[samples[0]], {sample: origins[sample] for sample in samples}, counts)
            losses.add({kind: count for kind, count in counts.items() if count}, name)
        rows = np.concatenate(found)
        yield Rows("boxes", rows[:, :4].astype(np.float32), "box_samples")
        yield Rows("box_labels", np.array(self.labels, np.int64)[rows[:, 4].astype(np.intp)], "box_samples")
        yield Rows("box_samples", rows[:, 5].astype(np.int64), "box_samples")

    def _placed(self, objects: Objects, origins: dict[int, Origin], counts: dict[str, int]) -> Iterator[Array]:
        """For each sample of one image, its rows of x0, y0, x1, y1, class and sample."""
        rows = objects.rows()
        if marked := int(rows[:, 5].sum()):
            counts[f"{self.mark}_{'kept' if self.keeps_marked else 'dropped'}"] = marked
            rows = rows if self.keeps_marked else rows[rows[:, 5] == 0]
        seen, cut = np.zeros((2, len(rows)), bool)
        for sample, origin in origins.items() if len(rows) else ():
            corners = rows[:, :4] * (origin.size * 2 if objects.relative else 1)
            moved = corners * (origin.scale * 2) + origin.offset * 2
            assert origin.visible
            clipped = moved.clip(origin.visible[:2] * 2, origin.visible[2:] * 2)
            kept = (clipped[:, 2:] - clipped[:, :2] > _SLIVER).all(axis=1)
            seen |= kept
            cut |= kept & (abs(clipped - moved) > 0.5).any(axis=1)
            yield np.column_stack([clipped[kept], rows[kept, 4], np.full(kept.sum(), sample)])
        counts.update(boxes_lost=int((~seen).sum()), boxes_clipped=int(cut.sum()))

    def files(self) -> Iterable[str]:
        return [path for path in [*self.index.files, self.classes_file] if path and not remote.is_url(path)]

    def folders(self) -> Iterable[str]:
        return self.index.folders

    def notes(self) -> Iterator[str]:
        yield f"{counted(len(self.classes), 'box class', 'box classes')}, in order: {listed(self.classes, 20)}"
        yield from self.index.notes
        if self.unannotated:
            images = counted(len(self.unannotated), "image")
            yield f"no annotation, and so no boxes, for {images}: {listed(self.unannotated, 3)}"
        if unused := [name for name in self.index.objects if name not in self.index.claims]:
            yield f"the annotations name {counted(len(unused), 'image')} that the inputs lack: {listed(unused, 3)}"


def _renumbering(own: list[str], wanted: list[str]) -> list[int]:
    """Each of a format's classes as an index into the wanted ones, or -1. Bare numbers are indices already."""
    if own == wanted or own == [str(number) for number in range(len(own))]:
        return [number if number < len(wanted) else -1 for number in range(len(own))]
    places = {name: place for place, name in enumerate(wanted)}
    return [places.get(name, -1) for name in own]
