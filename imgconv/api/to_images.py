"""Tensors back to pictures: in memory, or as the files of `imgconv to-image`."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgconv.codecs.encoders import Encoder
from imgconv.codecs.images import open_image
from imgconv.containers.names import output_names
from imgconv.containers.output import is_folder
from imgconv.containers.staging import Staging
from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, UsageError, os_errors
from imgconv.core.text import PathLike
from imgconv.core.threads import ordered_map, worker_count
from imgconv.view.colormaps import label_palette
from imgconv.view.pictures import format_of, save
from imgconv.view.reading import Reading
from imgconv.view.viewer import Picture, Tally, Viewer, merged_notes

if TYPE_CHECKING:
    from PIL import Image

_IN_FLIGHT = 1 << 25


@dataclass
class Written:
    """The fields of `imgconv to-image --json`."""

    output: str
    count: int
    layout: str
    range: tuple[float, float] | None
    files: list[str] = field(default_factory=list)
    clipped: int = 0
    nonfinite: int = 0
    notes: list[str] = field(default_factory=list)


def to_images(array: Any, *, layout: str | None = None, range: Any = "auto", **reading: Any) -> "list[Image.Image]":
    """An array, or the path of a tensor file, as PIL images.

    The other keywords are the reading flags of `imgconv to-image`: color, shape, scope, mean, std, quantize,
    preset, like, select, cmap, argmax, depth, key, dtype, offset, row_stride, byte_order. `recipe=` undoes
    a Recipe.
    """
    from PIL import Image

    how = Reading.parse(layout=layout, range=range, **reading)
    images = []
    for viewer in viewers_of(array, how):
        for picture in (picture for sample in viewer.samples for picture in viewer.pictures(sample, Tally())):
            pixels = picture.pixels
            if pixels.shape[2] > 1 and pixels.itemsize > 1:
                raise UsageError("a PIL image cannot hold colour deeper than 8 bits. `imgconv to-image` writes it.")
            images.append(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
            if picture.indexed:
                images[-1].putpalette(label_palette().tobytes())
    return images


def viewers_of(source: Any, how: Reading, most_pictures: int | None = None) -> list[Viewer]:
    """In a folder of tensors, `--select` counts files."""
    tensors, view = how.tensors(source), how.view
    if len(tensors) > 1:
        tensors = [tensors[index] for index in notation.select("--select", view.select, len(tensors), "files")]
        view = replace(view, select=None)
    return [Viewer(tensor, view, most_pictures) for tensor in tensors]


def write_images(
    source: PathLike,
    output: PathLike,
    how: Reading,
    *,
    format: str | None = None,
    compression: int | None = None,
    quality: int | None = None,
    jobs: int | None = None,
    fsync: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> Written:
    many = output != "-" and is_folder(output)
    encoder = Encoder.parse(
        (format or "png") if many else format_of(output, format), how.view.depth, compression, quality
    )
    viewers = viewers_of(source, how)
    first, count = viewers[0], sum(len(viewer.samples) * viewer.per_sample for viewer in viewers)
    if count > 1 and not many:
        raise ImgconvError(
            f"{os.fspath(source)} holds {count:,} pictures as {first.frames.layout}, but {os.fspath(output)} is one "
            "file. Pick a sample with --select, write them all with -o DIR/, or draw them together with `imgconv grid`."
        )
    written = Written(os.fspath(output), count, first.frames.layout, first.levels.span)
    tally = Tally()

    def encoded(task: tuple[Viewer, int]) -> tuple[Viewer, list[tuple[Picture, bytes]], Tally]:
        viewer, own = task[0], Tally()
        files = []
        for picture in viewer.pictures(task[1], own):
            data = encoder.encode(picture.pixels, label_palette() if picture.indexed else None)
            files.append((picture._replace(pixels=picture.pixels[:0].copy()), data))
        return viewer, files, own

    inputs = [viewer.frames.tensor.origin for viewer in viewers]
    if many:
        tasks = ((viewer, sample) for viewer in viewers for sample in viewer.samples)
        workers = max(1, min(worker_count(jobs), _IN_FLIGHT // first.frames.sample_size))
        staged, names = [], []
        tags: list[str] = []
        resized: dict[int, list[int]] = {}
        with Staging(inputs, fsync) as staging, closing(ordered_map(encoded, tasks, workers)) as results:
            for viewer, files, own in results:
                tally.add(own)
                for picture, data in files:
                    staged.append(staging.temporary(Path(output)))
                    with os_errors("write in", output):
                        staged[-1].write_bytes(data)
                    names.append(_name(viewer, picture.sample, os.path.isdir(source)))
                    if viewer.manifest and viewer.manifest.sizes[picture.sample] != [*viewer.frames.image[:1:-1]]:
                        resized[len(tags)] = viewer.manifest.sizes[picture.sample]
                    tags.append(viewer.page_tag(picture.sample) + picture.tag)
                if progress:
                    progress(len(files), count)
            for index, (path, name) in enumerate(
                zip(staged, output_names(names, tags, f".{encoder.format}"), strict=True)
            ):
                if index in resized:
                    _spare_original(Path(output, name), resized[index])
                staging.place(path, Path(output, name))
                written.files.append(Path(output, name).as_posix())
            staging.commit()
    else:
        _, files, tally = encoded((first, first.samples[0]))
        save(files[0][1], output, inputs, fsync)
        written.files = [] if output == "-" else [os.fspath(output)]
    written.clipped, written.nonfinite = tally.clipped, tally.nonfinite
    written.notes = [*merged_notes(viewers), *tally.notes()]
    if encoder.format == "jpg" and any(v.frames.image.channels == 4 and not (v.splits or v.argmax) for v in viewers):
        written.notes.append("dropped the alpha channel, which JPEG cannot hold")
    if any(viewer.loses_depth for viewer in viewers):
        written.notes.append("reduced 16-bit data to 8 bits; --depth 16 keeps it")
    return written


def _spare_original(path: Path, size: list[int]) -> None:
    """Pictures take their originals' names, so writing into the source folder would shrink the sources."""
    with suppress(ImageError), closing(open_image(str(path))) as file:
        if [file.width, file.height][:: -1 if file.orientation > 4 else 1] == size:
            raise ImgconvError(f"{path} looks like the original image, which would be replaced. Choose another folder.")


def _name(viewer: Viewer, sample: int, in_folder: bool) -> str:
    count = viewer.frames.count
    index = str(sample).zfill(max(len(str(count - 1)), 4))
    own = viewer.frames.tensor.name + (f"_{index}" if count > 1 else "")
    return viewer.name(sample) or (own if in_folder else index)
