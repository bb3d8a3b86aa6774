"""`imgconv.grid`: tensors, images and folders as one mosaic."""

import os
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from imgconv.api.load import load
from imgconv.api.to_images import viewers_of
from imgconv.codecs.encoders import Encoder
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.core.page import Page
from imgconv.core.text import PathLike
from imgconv.recipe import Recipe
from imgconv.view import mosaic
from imgconv.view.mosaic import Style
from imgconv.view.pictures import format_of, save
from imgconv.view.reading import Reading, is_path
from imgconv.view.roles import viewers_by_role
from imgconv.view.thumbnails import Thumbnails, image_viewer
from imgconv.view.tiles import Gathered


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
    and the reading flags of `to_images`. `captions` may also be a list, with one text for each tile.
    """
    captions = options.pop("captions") if isinstance(options.get("captions"), list | tuple) else None
    looks = {entry.name: options.pop(entry.name) for entry in fields(Style) if options.get(entry.name) is not None}
    style = Style(cols=cols, title=title, **looks)
    items = array if isinstance(array, list | tuple) else ()
    several = items and all(is_path(item) or isinstance(item, Image.Image) or hasattr(item, "shape") for item in items)
    found = gather(list(items) if several else [array], Reading.parse(**options), style, max_tiles)
    if captions is not None:
        if len(captions) != len(found.sheet.tiles):
            raise UsageError(f"there are {len(captions)} captions for {len(found.sheet.tiles)} tiles.")
        found.sheet.tiles = [
            tile._replace(caption=str(text)) for tile, text in zip(found.sheet.tiles, captions, strict=True)
        ]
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
    found = Gathered(style, min(most, style.rows * style.cols) if style.rows and style.cols else most)
    kinds = [_kind(item, how) for item in inputs]
    if len(inputs) > 1 and set(kinds) == {"tensor"}:
        tensors = [how.tensor(item, f"array {index}") for index, item in enumerate(inputs)]
        viewers = viewers_by_role(tensors, how.view, most, found.notes)
        lengths = {len(viewer.selected) for viewer in viewers}
        # One picture from each of a few files is a row too. Many such files are just a batch.
        if len(lengths) == 1 and (viewers[0].frames.count > 1 or sum(v.per_sample for v in viewers) <= 3):
            found.add_side_by_side(viewers, most, [Path(item).name for item in inputs if is_path(item)])
        else:
            found.add_tensors(viewers, named=all(map(is_path, inputs)))
            if len(lengths) > 1:
                found.notes.append("the tensors differ in length, so they follow one another, not side by side")
    else:
        for kind, group in groupby(zip(kinds, inputs, strict=True), key=lambda entry: entry[0]):
            items = [item for _, item in group]
            if kind == "files":
                found.add_files(Thumbnails([os.fspath(item) for item in items], how.view, style, found.free, jobs))
            for item in items if kind != "files" else ():
                if kind == "image":
                    page = Page.of(load(item, Recipe(color="native", dtype="native", layout="hwc")))
                    found.add_tensors([image_viewer(page, "the image", how.view)], named=False)
                else:
                    viewers = viewers_of(item, how, found.room)
                    found.add_tensors(viewers, named=is_path(item) and len(viewers) + len(inputs) > 2)
    found.finish("--rows and --cols hold no more" if found.room < most else "--max-tiles or --select changes that")
    return found


def _kind(item: Any, how: Reading) -> str:
    if not is_path(item):
        return "image" if isinstance(item, Image.Image) else "tensor"
    return "files" if how.is_images(item) else "folder" if os.path.isdir(item) else "tensor"
