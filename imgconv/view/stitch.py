"""`--stitch`: one picture per source from its patches, a band of rows at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise, repeat
from typing import NamedTuple

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.containers.stored import Stored
from imgconv.core import notation
from imgconv.core.errors import ImgconvError, UsageError, counted
from imgconv.core.page import Array, is_float
from imgconv.core.text import PathLike
from imgconv.core.threads import ordered_map, worker_count
from imgconv.sources import selection
from imgconv.view import colormaps, levels, render, sampling
from imgconv.view.interpret import interpret, may_be_labels, take_for_labels
from imgconv.view.render import Part, Picture, Tally
from imgconv.view.series import Entry, TensorSeries, subjects_of
from imgconv.view.subject import Subject

_IN_FLIGHT = 1 << 24
_MOST_CLASSES = {1: 32, 2: 512}
"""By bytes per number: a patch with more values than this holds shades. Wider integers are always classes."""


class Reach(NamedTuple):
    """A patch along one axis: the source's pixels that it covers, and where their centres lie in its map."""

    start: int
    stop: int
    positions: Array

    def between(self, start: int, stop: int) -> Array:
        return self.positions[start - self.start : stop - self.start]

    def inset(self, start: int, stop: int) -> Array:
        """How far each of these pixels is from the patch's nearer edge."""
        pixels = np.arange(start, stop)
        return np.minimum(pixels - self.start, self.stop - 1 - pixels)


class Patch(NamedTuple):
    entry: Entry
    rows: Reach
    columns: Reach


class Block(NamedTuple):
    """A rectangle of the source that the same patches cover throughout."""

    rows: tuple[int, int]
    columns: tuple[int, int]
    patches: list[int]


@dataclass
class Stitched:
    """One picture of a source."""

    name: str
    tag: str
    patches: list[Patch]
    part: Part

    @property
    def height(self) -> int:
        return max(patch.rows.stop for patch in self.patches) - self.patches[0].rows.start

    def bands(self, tally: Tally, jobs: int | None = None) -> Iterator[Picture]:
        """From the top, all of one type. Each is put together from blocks that lie between the patches' edges."""
        first = self.patches[0]
        subject, sample = first.entry[:2]
        palette = colormaps.label_palette() if self._needs_colors() else None
        size = len(subject.channels) * len(first.rows.positions) * len(first.columns.positions)
        workers = max(1, min(worker_count(jobs), _IN_FLIGHT // size))
        read = lru_cache(2 * workers + 2)(self._values)

        def drawn(block: Block) -> tuple[Block, Picture, Tally]:
            own = Tally()
            picture = render.picture(subject, sample, self.part, self._merged(read, block), own, palette)
            if palette is not None and picture.pixels.shape[2] == 1:
                picture = picture._replace(pixels=picture.pixels.repeat(3, axis=2))
            return block, picture, own

        with closing(ordered_map(drawn, self._blocks(), workers)) as results:
            for _, band in groupby(results, lambda result: result[0].rows):
                pixels = []
                for _, picture, own in band:
                    tally.add(own)
                    pixels.append(picture.pixels)
                yield picture._replace(pixels=np.concatenate(pixels, axis=1))

    def _blocks(self) -> Iterator[Block]:
        for rows, across in _between_edges({index: patch.rows for index, patch in enumerate(self.patches)}):
            for columns, over in _between_edges({index: self.patches[index].columns for index in across}):
                yield Block(rows, columns, over)

    def _needs_colors(self) -> bool:
        """A grey or indexed picture cannot show NaN, and its file's type is chosen before its first band."""
        subject = self.patches[0].entry.subject
        if subject.depth == 32 or not is_float(subject.frames.tensor.dtype):
            return False
        is_good = (lambda values: ~np.isnan(values)) if subject.options.argmax else np.isfinite
        return not all(is_good(patch.entry.subject.stored(patch.entry.sample)).all() for patch in self.patches)

    def _values(self, index: int) -> Array:
        subject, sample = self.patches[index].entry[:2]
        if self.part.channel is not None:
            subject = replace(subject, channels=[subject.channels[self.part.channel]])
        return subject.values(sample)[:, self.part.plane]

    def _merged(self, read: Callable[[int], Array], block: Block) -> Array:
        """The mean of the patches there. Classes have no mean, and come from the patch that sees most round them."""
        rows, columns, over = block.rows, block.columns, {index: self.patches[index] for index in block.patches}
        has_classes = self.patches[0].entry.subject.holds_indices
        resample = sampling.nearest if has_classes else sampling.bilinear
        parts = [
            resample(read(i), patch.rows.between(*rows), patch.columns.between(*columns)) for i, patch in over.items()
        ]
        if len(parts) == 1:
            return parts[0]
        if has_classes:
            insets = [
                np.minimum.outer(patch.rows.inset(*rows), patch.columns.inset(*columns)) for patch in over.values()
            ]
            return np.asarray(np.take_along_axis(np.stack(parts), np.argmax(insets, axis=0)[None, None], axis=0)[0])
        with np.errstate(all="ignore"):  # in float64, the mean of equal numbers is that number
            return np.asarray(np.mean(parts, axis=0, dtype=np.float64), parts[0].dtype)


def _between_edges(reaches: dict[int, Reach]) -> Iterator[tuple[tuple[int, int], list[int]]]:
    """Each stretch from one edge to the next, with the keys of the reaches that cover it."""
    starting = defaultdict(list)
    for key, reach in reaches.items():
        starting[reach.start].append(key)
    covering: list[int] = []
    for start, stop in pairwise(sorted({edge for reach in reaches.values() for edge in reach[:2]})):
        covering = [key for key in covering if reaches[key].stop > start] + starting[start]
        yield (start, stop), covering


def stitch(series: TensorSeries, patches: PathLike) -> tuple[list[Stitched], list[Subject], Manifest]:
    """The pictures, what they are drawn from, and the patches' manifest. `--select` counts sources."""
    manifest, view = _manifest_of(patches), series.view
    count = len(manifest.names)
    if view.project:
        raise UsageError("--stitch keeps every plane, so leave out --project.")
    first = series.specimen()
    if not (view.layout or view.shape or first.manifest) and len(first.shape) == 3 and first.shape[0] == count > 1:
        view = replace(view, layout="nhw")
    series.view = replace(view, scope=None)
    if series.count != count:
        raise ImgconvError(
            f"{series.path or 'the array'} holds {counted(series.count, 'sample')}, but {patches} has "
            f"{counted(count, 'patch', 'patches')}. Give one for each, in their order, or check --layout."
        )
    keys = zip(manifest.names, manifest.pages or repeat(None), strict=False)
    sources = [(key, [row for row, _ in group]) for key, group in groupby(enumerate(keys), lambda item: item[1])]
    sources = [sources[index] for index in notation.select("--select", view.select, len(sources), "sources")]
    if view.sample:
        sources = selection.sample(sources, lambda source: source[0][0], view.sample, view.seed or 0)

    entries: dict[int, Entry] = {}
    each = [rows for _, rows in sources]
    for scope in each if view.scope == "each" else [[row for rows in each for row in rows]]:
        entries |= zip(scope, _settled(series, scope), strict=True)
    pictures = []
    for (name, page), rows in sources:
        own = [_patch(entries[row], manifest, patches) for row in rows]
        for part in render.parts(*own[0].entry[:2]):
            pictures.append(Stitched(name, ("" if page is None else f"_p{page}") + part.tag, own, part))
    return pictures, subjects_of(list(entries.values())), manifest


def _manifest_of(patches: PathLike) -> Manifest:
    manifest = Stored.open(patches).manifest
    if manifest.patches is None:
        raise ImgconvError(f"{patches} holds whole images. --stitch needs an output of `imgconv to-npy --patch`.")
    return manifest


def _settled(series: TensorSeries, rows: list[int]) -> list[Entry]:
    entries = series.entries(rows)
    if len(entries) != len(rows):
        raise ImgconvError(f"the files of {series.path} hold several samples each. Give one for each patch.")
    subjects = subjects_of(entries)
    first = subjects[0].frames
    is_few = len(np.unique(first.probe(entries[0].sample))) <= _MOST_CLASSES.get(first.tensor.dtype.itemsize, math.inf)
    for subject in subjects:
        if is_few and may_be_labels(subject):
            take_for_labels(subject)
    interpret(subjects)
    if subjects[0].is_labels and subjects[0].depth == 8 and subjects[0].options.cmap is None:
        _deepen(subjects)
    return entries


def _deepen(subjects: list[Subject]) -> None:
    """Classes that do not fit a palette's 256 get the depth that holds them exactly."""
    low, high = 0.0, float(max(subjects[0].channels))
    if not subjects[0].options.argmax:
        low, high = levels.extremes(subject.stored(sample) for subject in subjects for sample in subject.samples)
    if low < 0 or high > 255:
        depth = 16 if low >= 0 and high <= 65535 else 32
        for subject in subjects:
            subject.depth = depth
        subjects[0].remarks.append(f"the classes are {low:.0f}..{high:.0f}, so they are written in {depth} bits")


def _patch(entry: Entry, manifest: Manifest, origin: PathLike) -> Patch:
    row, made, given = entry.row, manifest.image_of(entry.row), entry.subject.frames.image
    window = (manifest.patches or [])[row]
    reaches = []
    for axis, (length, own) in enumerate(((made.width, given.width), (made.height, given.height))):
        start, stop = window[axis], window[axis] + window[axis + 2]
        scale, offset = manifest.scales[row][axis], manifest.offsets[row][axis]
        low, high = (round((edge * scale + offset) * own / length, 6) for edge in (start, stop))
        if low < 0 or high > own:
            raise ImgconvError(
                f"the patches of {origin} were cropped, so they do not cover their images. "
                "Convert them again with `imgconv to-npy --fit stretch`."
            )
        positions = low + sampling.centres(stop - start, high - low)
        # Never past the centres of the picture's outer pixels, or the padding would bleed in.
        reaches.append(Reach(start, stop, positions.clip(math.floor(low) + 0.5, math.ceil(high) - 0.5)))
    return Patch(entry, reaches[1], reaches[0])
