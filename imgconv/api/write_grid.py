"""`imgconv.write_grid`: a mosaic as an image file."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgconv.api.grid import as_inputs
from imgconv.codecs.encoders import Encoder
from imgconv.core.remote import shown
from imgconv.core.text import PathLike
from imgconv.view import mosaic, words
from imgconv.view.figure import compose
from imgconv.view.originals import Originals
from imgconv.view.saving import format_of, save
from imgconv.view.style import Sheet, Style


@dataclass
class Drawn:
    """What `write_grid` did. These are the keys of `imgconv grid --json`."""

    output: str | None
    """The file, as it was given."""
    tiles: int
    """How many tiles were drawn."""
    total: int
    """How many there would be with no limit."""
    cols: int
    """Tiles in a row."""
    rows: int
    """Rows of tiles."""
    width: int | None
    """Of the file, in pixels."""
    height: int | None
    """Of the file, in pixels."""
    notes: list[str]
    """What was assumed, and what was left out."""


def write_grid(
    array: Any,
    output: PathLike | None,
    *,
    max_tiles: int | None = words.MAX_TILES,
    overwrite: bool = False,
    jobs: int | None = None,
    fsync: bool = False,
    show: Callable[[Sheet, Style], None] | None = None,
    **options: Any,
) -> Drawn:
    """Write a mosaic, as `imgconv grid` does.

    `output` is an image file, `-` for PNG on stdout, or None for no file. `max_tiles` is the most that are drawn.
    `overwrite` replaces a file that might be an original. `jobs` is the number of threads that read images, and
    `fsync` flushes the file to the disk. `show` is called with the tiles and their style, to draw them elsewhere.
    The other keywords are those of `grid`.
    """
    encoder = None if output is None else Encoder.parse(format_of(output), compression=6)
    figure = compose(as_inputs(array), max_tiles, jobs, **options)
    name = width = height = None
    if output is not None and encoder:
        image = mosaic.draw(figure.sheet, figure.style, figure.notes)
        originals = Originals(figure.manifests, encoder.format, overwrite)
        save(encoder.encode(np.asarray(image)), output, figure.inputs, fsync, originals)
        name, (width, height) = shown(os.fspath(output)), image.size
    if show:
        show(figure.sheet, figure.style)
    count, cols = len(figure.sheet.tiles), figure.style.columns(figure.sheet)
    return Drawn(name, count, figure.total, cols, -(-count // cols), width, height, figure.notes)
