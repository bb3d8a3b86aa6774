"""Where an image lands in the output: how it is scaled, cropped and padded."""

import math
from typing import NamedTuple

import numpy as np

from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe
from imgconv.transform.resize import Box, Size, resize

_WIDEST_SUPPORT = 3  # Lanczos


class Placement(NamedTuple):
    first: Size | None
    """A scaling that comes before the main one: `--shorter` with a `--fit` that scales again."""
    scaled: Size
    box: Box
    """The part of the scaled image that is kept."""
    size: Size
    corner: Size
    """Where that part sits in the output."""
    scale: tuple[float, float]
    offset: tuple[float, float]
    """A point of the upright original lands at `point * scale + offset`."""


def place(source: Size, recipe: Recipe) -> Placement:
    """The placement of an image whose size, after `--region`, is `source`."""
    width, height = source
    if recipe.shorter:
        short = min(source)
        width, height = width * recipe.shorter // short, height * recipe.shorter // short
    size = recipe.size or (width, height)
    first = (width, height) if recipe.shorter and recipe.size and recipe.fit != "crop" else None
    scaled = _scaled(width, height, size, recipe.fit)
    (left, kept_width, x), (top, kept_height, y) = (
        _centred(scaled[axis], size[axis], recipe.crop_rounding) for axis in (0, 1)
    )
    scale = (scaled[0] / source[0], scaled[1] / source[1])
    cut = recipe.region or (0, 0)
    offset = (x - left - cut[0] * scale[0], y - top - cut[1] * scale[1])
    return Placement(first, scaled, (left, top, kept_width, kept_height), size, (x, y), scale, offset)


def _scaled(width: int, height: int, size: Size, fit: str) -> Size:
    if fit == "stretch":
        return size
    if fit == "cover":  # the long side rounds down, as in torchvision's Resize
        return max(size[0], width * size[1] // height), max(size[1], height * size[0] // width)
    if fit == "pad":  # Ultralytics' LetterBox
        ratio = min(size[0] / width, size[1] / height)
        return max(1, round(width * ratio)), max(1, round(height * ratio))
    return width, height


def _centred(length: int, wanted: int, rounding: str) -> tuple[int, int, int]:
    """Along one axis: where the crop starts, its length, and the padding before it."""
    margin = length - wanted
    if margin < 0:
        return 0, length, -margin // 2
    return round(margin / 2) if rounding == "even" else margin // 2, wanted, 0


def rows_read(placement: Placement, height: int) -> int:
    """How many rows from the top of the source can reach the output, under any filter."""
    if placement.first:
        return height
    step = height / placement.scaled[1]
    return math.ceil((placement.box[1] + placement.box[3]) * step + _WIDEST_SUPPORT * max(step, 1))


def cut_region(page: Page, region: Box) -> Page:
    left, top, width, height = region
    if left + width > page.size[0] or top + height > page.size[1]:
        raise ImageError(
            f"it is {page.size[0]}x{page.size[1]}, so --region {left},{top},{width},{height} reaches outside it."
        )
    return page.holding(page.pixels[top : top + height, left : left + width], page.alpha)


def scale_and_crop(page: Page, placement: Placement, filter: str, pass_order: str) -> Page:
    if placement.first:
        page = resize(page, placement.first, (0, 0, *placement.first), filter, pass_order)
    return resize(page, placement.scaled, placement.box, filter, pass_order)


def pad(pixels: Array, placement: Placement, fill: Array) -> Array:
    """The pixels on a canvas of the output's size. `fill` is in their own units."""
    if pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        fill = np.rint(fill).clip(limits.min, limits.max)
    (width, height), (left, top) = placement.size, placement.corner
    canvas = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    canvas[0] = fill
    canvas[1:] = canvas[0]
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return canvas


def picking_filter(filter: str) -> str:
    """The filter for indices, which must never be mixed."""
    return "cv-nearest" if filter == "cv-nearest" else "nearest"
