"""Where an image lands in the output: how it is scaled, cropped and padded."""

import math
from typing import NamedTuple

import numpy as np

from imgconv.core import layouts
from imgconv.core.errors import ImageError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe, sizing
from imgconv.transform.resamplers import resampler_of
from imgconv.transform.resize import Box, Size, resize


class Window(NamedTuple):
    """The part of a larger image that some pages were cut from."""

    box: Box
    """Its x, y, width and height in the upright original."""
    size: Size
    """The original's width and height."""


class Canvas(NamedTuple):
    """Padding round an image."""

    size: Size
    corner: Size


class Placement(NamedTuple):
    frame: Canvas | None
    """Padding before any scaling: of a small patch, or under `--square`."""
    first: Size | None
    """A scaling that comes before the main one: `--shorter` with a `--fit` that scales again."""
    scaled: Size
    box: Box
    """The part of the scaled image that is kept."""
    size: Size
    corner: Size
    """Where that part sits in `size`."""
    margin: Canvas | None
    """Zeros round all that, added after the values step."""
    scale: tuple[float, float]
    offset: tuple[float, float]
    """A point of the source lands at `point * scale + offset`."""
    visible: tuple[float, float, float, float]
    """The x0, y0, x1 and y1 of the picture in the output, without padding."""

    @property
    def canvas(self) -> Canvas | None:
        """The padding that fitting to `size` needs."""
        return None if self.box[2:] == self.size else Canvas(self.size, self.corner)


def place(source: Size, recipe: Recipe) -> Placement:
    """The placement of an image whose size, after `--region` or `--patch`, is `source`."""
    frame = _frame(source, recipe)
    framed, inset = frame or (source, (0, 0))
    sized = _sized(framed, recipe)
    size = recipe.size or sized
    first = sized if recipe.scales_first and recipe.size and recipe.fit != "crop" else None
    scaled = _scaled(*sized, size, recipe.fit)
    (left, kept_width, x), (top, kept_height, y) = (_anchored(scaled[axis], size[axis], recipe) for axis in (0, 1))
    box = (left, top, kept_width, kept_height)
    margin = _margin(size, recipe)
    shift = margin.corner if margin else (0, 0)
    scale = (scaled[0] / framed[0], scaled[1] / framed[1])
    offset = (shift[0] + x - left + inset[0] * scale[0], shift[1] + y - top + inset[1] * scale[1])
    visible = (
        max(offset[0], shift[0]),
        max(offset[1], shift[1]),
        min(offset[0] + source[0] * scaled[0] / framed[0], shift[0] + size[0]),
        min(offset[1] + source[1] * scaled[1] / framed[1], shift[1] + size[1]),
    )
    return Placement(frame, first, scaled, box, size, (x, y), margin, scale, offset, visible)


def _frame(source: Size, recipe: Recipe) -> Canvas | None:
    least = recipe.patch or source
    size = max(source[0], least[0]), max(source[1], least[1])
    frame = _around(size, (max(size), max(size)) if recipe.square else size, recipe.anchor)
    return None if frame.size == source else frame


def _sized(source: Size, recipe: Recipe) -> Size:
    """The size that the recipe scales to before it fits the image to `--size`."""
    multiple = recipe.multiple or (1, 1)
    sides: sizing.Sides
    if recipe.sizing:
        rule = sizing.SIZINGS[recipe.sizing]
        sides = rule.scale(*source, *(getattr(recipe, name) for name in rule.needs))
    elif recipe.area:
        sides = sizing.by_area(*source, recipe.area, multiple)
    else:
        sides = recipe.resize or sizing.by_sides(*source, recipe.shorter, recipe.longer)
    return sizing.to_multiples(sides, multiple, recipe.multiple_rounding)


def _margin(size: Size, recipe: Recipe) -> Canvas | None:
    if recipe.pad_multiple:
        return _around(size, sizing.to_multiples(size, recipe.pad_multiple, "up"), recipe.anchor)
    if not recipe.pad_to:
        return None
    if size[0] > recipe.pad_to[0] or size[1] > recipe.pad_to[1]:
        raise ImageError(
            f"it would be {size[0]}x{size[1]}, which does not fit in {recipe.pad_to[0]}x{recipe.pad_to[1]}. "
            "Give a larger --pad-to."
        )
    return Canvas(recipe.pad_to, (0, 0))


def _around(inner: Size, outer: Size, anchor: str) -> Canvas:
    return Canvas(outer, ((outer[0] - inner[0]) // 2, (outer[1] - inner[1]) // 2) if anchor == "center" else (0, 0))


def _scaled(width: int, height: int, size: Size, fit: str) -> Size:
    if fit == "stretch":
        return size
    if fit == "cover":  # the long side rounds down, as in torchvision's Resize
        return max(size[0], width * size[1] // height), max(size[1], height * size[0] // width)
    if fit == "pad":  # Ultralytics' LetterBox
        ratio = min(size[0] / width, size[1] / height)
        return max(1, round(width * ratio)), max(1, round(height * ratio))
    return width, height


def _anchored(length: int, wanted: int, recipe: Recipe) -> tuple[int, int, int]:
    """Along one axis: where the crop starts, its length, and the padding before it."""
    excess = length - wanted
    if recipe.anchor == "top-left":
        return 0, min(length, wanted), 0
    if excess < 0:
        return 0, length, math.ceil(-excess / 2) if recipe.crop_rounding == "floor-ceil" else -excess // 2
    return round(excess / 2) if recipe.crop_rounding == "even" else excess // 2, wanted, 0


def rows_read(placement: Placement, height: int, filter: str) -> int:
    """How many rows from the top of the source can reach the output."""
    if placement.first or placement.frame:
        return height
    step = height / placement.scaled[1]
    return math.ceil((placement.box[1] + placement.box[3]) * step + (resampler_of(filter).reach + 1) * max(step, 1))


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


def pad(pixels: Array, canvas: Canvas | Placement, fill: Array) -> Array:
    """The pixels on a larger canvas. `fill` is in their own units."""
    if pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        fill = np.rint(fill).clip(limits.min, limits.max)
    (width, height), (left, top) = canvas.size, canvas.corner
    padded = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    padded[0] = fill
    padded[1:] = padded[0]
    padded[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return padded


def add_margin(values: Array, image: ImageShape, margin: Canvas, recipe: Recipe) -> Array:
    """A sample's values, in its layout's order, with zeros round each plane."""
    channels, depth, height, width = image
    planes, inner = (depth, channels) if layouts.is_channels_last(recipe.layout) else (channels * depth, 1)
    zero = 0
    if recipe.quantize:
        limits = np.iinfo(values.dtype)
        zero = min(max(recipe.quantize[1], limits.min), limits.max)
    out = np.full((planes, margin.size[1], margin.size[0], inner), zero, values.dtype)
    left, top = margin.corner
    out[:, top : top + height, left : left + width] = values.reshape(planes, height, width, inner)
    return out
