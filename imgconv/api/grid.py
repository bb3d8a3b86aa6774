"""`imgconv.grid`: tensors, images and folders as one mosaic."""

from typing import Any

from PIL import Image

from imgconv.api.load import load
from imgconv.core.errors import UsageError
from imgconv.core.page import Page
from imgconv.recipe import Recipe
from imgconv.view import mosaic
from imgconv.view.figure import compose
from imgconv.view.reading import is_path


def grid(
    array: Any,
    *,
    cols: int | None = None,
    title: str | None = None,
    max_tiles: int | None = None,
    **options: Any,
) -> Image.Image:
    """A mosaic of an array, a tensor file, images or a folder. A list of equal batches stands side by side.

    `cols` is the number of tiles in a row, `title` a line above them, and `max_tiles` the most that are drawn.
    The other keywords are the flags of `imgconv grid` (rows, gap, background, tile, fit, zoom, font, captions,
    overlay, opacity, classes, predictions, no_boxes, jobs) and the reading flags of `to_images`. `overlay` and
    `predictions` may be arrays, `classes` a list of names, and `captions` a list with one text for each tile.
    """
    figure = compose(as_inputs(array), max_tiles, options.pop("jobs", None), cols=cols, title=title, **options)
    if len(figure.sheet.tiles) < min(figure.total, max_tiles or figure.total) and not figure.sheet.cols:
        raise UsageError(
            f"{figure.style.rows} rows of {cols} cannot hold {figure.total} tiles. Add max_tiles or select."
        )
    return mosaic.draw(figure.sheet, figure.style, [])


def as_inputs(given: Any) -> list[Any]:
    """A list of paths, arrays or images is several inputs, and a list of numbers is one. Images are decoded."""
    items = given if isinstance(given, list | tuple) else ()
    is_several = items and all(is_path(item) or _is_image(item) or hasattr(item, "shape") for item in items)
    native = Recipe(color="native", dtype="native", layout="hwc")
    return [Page.of(load(item, native)) if _is_image(item) else item for item in (items if is_several else [given])]


def _is_image(item: object) -> bool:
    """A PIL image, or a Hugging Face image cell."""
    return isinstance(item, Image.Image | dict)
