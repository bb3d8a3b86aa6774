"""`imgconv.grid`: tensors, images and folders as one mosaic."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from imgconv import notation
from imgconv.api.load import load
from imgconv.api.pictures import format_of, save
from imgconv.api.reading import Reading, is_path, split_key
from imgconv.api.thumbnails import image_tiles
from imgconv.api.to_images import viewers_of
from imgconv.errors import ImgconvError, UsageError
from imgconv.read.folders import split_glob
from imgconv.read.source import is_archive
from imgconv.read.tensors import holds_tensors
from imgconv.read.text import PathLike
from imgconv.recipe import Recipe
from imgconv.tensor import Tensor
from imgconv.view import mosaic
from imgconv.view.axes import find_axes
from imgconv.view.mosaic import ColorBar, Sheet, Style, Tile
from imgconv.view.viewer import Viewer, merged_notes, tally_notes
from imgconv.write.encoders import Encoder


@dataclass
class Gathered:
    sheet: Sheet
    total: int = 0
    """How many tiles there would be with no limit."""
    notes: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)


def grid(
    array: Any,
    *,
    cols: int | None = None,
    title: str | None = None,
    max_tiles: int | None = None,
    **options: Any,
) -> Image.Image:
    """A mosaic of an array, a tensor file, images or a folder. A list of equal batches stands side by side.

    The other keywords are the flags of `imgconv grid` (rows, gap, background, tile, fit, zoom, captions, font)
    and the reading flags of `to_images`.
    """
    looks = {entry.name: options.pop(entry.name) for entry in fields(Style) if options.get(entry.name) is not None}
    style = Style(cols=cols, title=title, **looks)
    several = (
        isinstance(array, list | tuple)
        and array
        and all(is_path(item) or hasattr(item, "__array_interface__") or hasattr(item, "__array__") for item in array)
    )
    found = gather(list(array) if several else [array], Reading.parse(**options), style, max_tiles)
    if len(found.sheet.tiles) < min(found.total, max_tiles or found.total) and not found.sheet.cols:
        raise UsageError(f"{style.rows} rows of {cols} cannot hold {found.total} tiles. Add max_tiles or select.")
    return mosaic.draw(found.sheet, style, [])


def write_grid(found: Gathered, style: Style, output: PathLike, fsync: bool = False) -> tuple[int, int]:
    """Save the mosaic, and give its width and height."""
    encoder = Encoder.parse(format_of(output), compression=6)
    image = mosaic.draw(found.sheet, style, found.notes)
    save(encoder.encode(np.asarray(image)), output, found.inputs, fsync)
    return image.size


def gather(inputs: list[Any], how: Reading, style: Style, max_tiles: int | None, jobs: int | None = None) -> Gathered:
    if how.view.depth != 8:
        raise UsageError("a mosaic has 8 bits. `imgconv to-image` writes deeper pictures.")
    most = notation.integer("--max-tiles", 2**31 if max_tiles is None else max_tiles)
    room = min(most, style.rows * style.cols) if style.rows and style.cols else most
    found = Gathered(Sheet([]))
    tally: Counter[str] = Counter()
    viewers: list[Viewer] = []
    if len(inputs) > 1 and not any(
        _is_pictures(item, how) or (is_path(item) and os.path.isdir(item)) for item in inputs
    ):
        viewers = _each_its_own_way(
            [how.tensor(item, f"array {index}") for index, item in enumerate(inputs)], how, room
        )
        if len({len(viewer.selected) for viewer in viewers}) == 1 and viewers[0].frames.count > 1:
            _side_by_side(found, viewers, inputs, style, most, tally)
        else:
            _append(found, viewers, style, room, tally, named=True)
    else:
        for are_pictures, group in groupby(inputs, lambda item: _is_pictures(item, how)):
            if are_pictures:
                _append_pictures(found, list(group), how, style, room, jobs)
                continue
            for item in group:
                more = viewers_of(item, how, room)
                _append(found, more, style, room, tally, named=len(more) > 1 or len(inputs) > 1)
                viewers += more
    found.inputs += [viewer.frames.tensor.origin for viewer in viewers]
    found.notes += [*merged_notes(viewers), *tally_notes(tally)]
    found.sheet.bars = _bars(viewers)
    found.sheet.legend = sorted(int(key[6:]) for key in tally if key.startswith("label "))
    if len(found.sheet.tiles) < found.total:
        limit = "--rows and --cols hold no more" if room < most else "--max-tiles or --select changes that"
        found.notes.append(f"drew the first {len(found.sheet.tiles):,} of {found.total:,} tiles; {limit}")
    return found


def _is_pictures(item: Any, how: Reading) -> bool:
    if not is_path(item):
        return isinstance(item, Image.Image)
    if os.path.isdir(item):
        return not holds_tensors(item)
    name = os.fspath(split_key(item)[0])
    return how.is_image(item) or is_archive(name) or (not os.path.exists(name) and split_glob(name) is not None)


def _append_pictures(
    found: Gathered, items: list[Any], how: Reading, style: Style, room: int, jobs: int | None
) -> None:
    tiles = found.sheet.tiles
    for in_memory, group in groupby(items, lambda item: not is_path(item)):
        if in_memory:
            images = list(group)
            recipe = Recipe(color="rgba", dtype="uint8", layout="hwc")
            tiles += [Tile(load(image, recipe)) for image in images[: max(0, room - len(tiles))]]
            found.total += len(images)
        else:
            more, total = image_tiles(
                list(map(os.fspath, group)),
                how.view.select,
                style,
                max(0, room - len(tiles)),
                jobs,
                found.notes,
                found.inputs,
            )
            tiles += more
            found.total += total


def _each_its_own_way(tensors: list[Tensor], how: Reading, room: int) -> list[Viewer]:
    """With several tensors, `--argmax` and `--cmap` are for the maps and the other flags for the pictures."""
    view, viewers = how.view, []
    plain = replace(view, argmax=False, cmap=None)
    maps = replace(view, color=None, mean=None, std=None, recipe=None)
    counts = []
    for tensor in tensors:
        try:
            counts.append(find_axes(tensor, replace(view, color=None)).image.channels)
        except ImgconvError:  # a --layout or --shape that is meant for the others
            counts.append(0)
    for index, (tensor, channels) in enumerate(zip(tensors, counts, strict=True)):
        is_picture = channels in (3, 4) and (
            index == 0 or not view.argmax or bool(tensor.manifest and tensor.manifest.recipe)
        )
        is_picture = is_picture or (
            index == 0 and channels == 1 and (view.argmax or view.cmap == "labels") and tensor.dtype.kind == "f"
        )
        own = plain if is_picture else maps if {3, 4} & set(counts) else view
        if not channels and any(counts):
            own = replace(maps, layout=None, shape=None)
        viewers.append(Viewer(tensor, own, room))
    return viewers


def _tiles(viewer: Viewer, sample: int, style: Style, tally: Counter[str], named: bool = False) -> Iterator[Tile]:
    name, label, kind = viewer.name(sample), viewer.label(sample), style.captions
    if kind in ("name", "label") and not (name if kind == "name" else label):
        note = f"{viewer.frames.tensor.origin} has no {kind}s in a manifest, so its captions are indices"
        viewer.notes += [] if note in viewer.notes else [note]
    own = viewer.frames.tensor.name + (f" {sample}" if viewer.frames.count > 1 else "")
    base = {
        "auto": label or name or (own if named else ""),
        "index": str(sample),
        "name": name or (own if named else str(sample)),
        "label": label or str(sample),
    }.get(kind)
    for picture in viewer.pictures(sample, tally):
        tag = (viewer.page_tag(sample) * (base == name) + picture.tag).replace("_", " ").strip()
        lead = base or (str(sample) if tag and len(viewer.selected) > 1 else "")
        lead = "" if kind == "index" and tag and viewer.frames.count == 1 else lead
        yield Tile(picture.colors(), "" if base is None else f"{lead} {tag}".strip(), viewer.is_labels)


def _append(found: Gathered, viewers: list[Viewer], style: Style, room: int, tally: Counter[str], named: bool) -> None:
    tiles = found.sheet.tiles
    for viewer in viewers:
        found.total += len(viewer.selected) * viewer.per_sample
        more = (
            tile
            for sample in viewer.samples
            for tile in _tiles(
                viewer, sample, style, tally, named and not viewer.frames.tensor.origin.startswith("array ")
            )
        )
        tiles += islice(more, max(0, room - len(tiles)))


def _side_by_side(
    found: Gathered,
    viewers: list[Viewer],
    inputs: Sequence[Any],
    style: Style,
    most: int,
    tally: Counter[str],
) -> None:
    """One row per sample. `--cols` may put several such groups in a row."""
    width, count = sum(viewer.per_sample for viewer in viewers), len(viewers[0].selected)
    groups = max(1, (style.cols or 0) // width) if style.cols or not style.rows else -(-count // style.rows)
    shown = min(count, max(1, most // width), groups * style.rows if style.rows else count)
    for row in range(shown):
        for viewer in viewers:
            quiet = viewer is not viewers[0] and viewer.per_sample == 1
            own = replace(style, captions="none") if quiet else style
            found.sheet.tiles += _tiles(viewer, viewer.selected[row], own, tally)
    found.total, found.sheet.cols = count * width, groups * width
    if style.captions != "none" and all(map(is_path, inputs)):
        names = [Path(item).name.replace(".npy", "") for item in inputs]
        headings = [name for name, viewer in zip(names, viewers, strict=True) for _ in range(viewer.per_sample)]
        found.sheet.headings = (headings * groups)[: len(found.sheet.tiles)]


def _bars(viewers: list[Viewer]) -> list[ColorBar]:
    bars = []
    for viewer in viewers:
        cmap, (low, high) = viewer.options.cmap, viewer.span(viewer.samples[0])
        if cmap and not viewer.is_labels:
            ends = {"max": ("0", "", "max"), "centred": ("-max", "0", "max")}.get(str(viewer.rule), ("min", "", "max"))
            numbers = (
                f"{value + 0:.3g}" if abs(value) < 100 or abs(value) >= 1e6 else f"{value:.0f}"
                for value in (low, low / 2 + high / 2, high)
            )
            bars.append(ColorBar(cmap, *(ends if viewer.rule else numbers)))
    distinct = list(dict.fromkeys(bars))
    return distinct if len(distinct) <= 3 else [ColorBar(distinct[0].cmap, "min", "", "max")]
