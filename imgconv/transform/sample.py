"""A recipe's steps in their fixed order: decoded pages in, one sample out."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from imgconv.core.choices import INTEGER_DTYPES, MAX_PIXELS
from imgconv.core.errors import ImageError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe
from imgconv.transform import color, geometry, masks
from imgconv.transform.geometry import Canvas, Placement, Window
from imgconv.transform.levels import Levels, in_stored_units, leaves_unit_range, own_window, percentiles, without_nodata
from imgconv.transform.masks import MASK_PADDING
from imgconv.transform.patch_rows import patchify
from imgconv.transform.resamplers import resampler_of
from imgconv.transform.resize import Box, Size
from imgconv.transform.values import Values, per_channel

Hook = Callable[[Array], Array]

_MOST_KEPT = 4096


class Origin(NamedTuple):
    """What the manifest says of a sample. Images of one size and kind share one."""

    image: ImageShape
    size: Size
    """Of the upright original."""
    scale: tuple[float, float]
    offset: tuple[float, float]
    """A point of the upright original lands at `point * scale + offset`."""
    white: float | None
    alpha: bool = False
    """Whether the last channel is opacity."""
    patch: Box | None = None
    """Under `--patch`, the x, y, width and height of the window in the upright original."""
    input_range: Levels | None = None
    """Each channel's black and white, where they came from the image: its percentiles or its window."""
    visible: tuple[float, float, float, float] | None = None
    """The x0, y0, x1 and y1 of the picture in the output, without padding."""


class _Plan(NamedTuple):
    image: ImageShape
    """Before the margin is added."""
    margin: Canvas | None
    shape: tuple[int, ...]
    origin: Origin


class Transform:
    """Applies one recipe, and keeps what it works out for the next image of the same kind."""

    def __init__(self, recipe: Recipe, max_pixels: int = MAX_PIXELS) -> None:
        self.recipe = recipe
        self.max_pixels = max_pixels
        self.placement = lru_cache(_MOST_KEPT)(self._place)
        self._plan = lru_cache(_MOST_KEPT)(self._new_plan)
        self._values = lru_cache(16)(partial(Values, recipe))
        self._moves = bool(recipe.size or recipe.scales_first or recipe.square or recipe.patch)
        self._filter = resampler_of(recipe.filter).nearest if recipe.color == "index" else recipe.filter
        self._levels, self._percentiles = recipe.levels, recipe.percentiles
        self._trusts_floats = recipe.bounds and not recipe.input_range and recipe.dtype not in INTEGER_DTYPES

    def __reduce__(self) -> tuple[Any, ...]:
        return Transform, (self.recipe, self.max_pixels)

    def rows_needed(self, size: Size) -> int:
        """How many rows from the top of an image of this size can affect its sample."""
        return size[1] if self._percentiles else geometry.rows_read(self.placement(size), size[1], self._filter)

    def sample(
        self,
        pages: Iterable[Page],
        losses: dict[str, int],
        hook: Hook | None = None,
        window: Window | None = None,
        levels: Levels | None = None,
    ) -> tuple[Array, Origin]:
        """One sample, without its N axis. Several pages are stacked on D, or on C under `--pages channels`.

        With a `window`, the pages are already cut from their image. `levels` are then that whole image's
        percentiles, of what `measured` gives.
        """
        recipe = self.recipe
        on_channels = recipe.pages == "channels"
        cuts: Iterable[tuple[Size, Page]] = (self._cut(page, hook, window) for page in pages)
        if self._percentiles and not levels:
            cuts = list(cuts)
            levels = percentiles([self._measured(page) for _, page in cuts], self._percentiles, on_channels)
        planes: list[Array] = []
        for original, page in cuts:
            page = self._reduced(page, losses)
            alpha = color.has_alpha(page, recipe.color) and not on_channels
            if not planes:
                sizes, levels = (original, page.size), self._levels or self._own_levels(page, levels, alpha)
            if self._moves:
                pixels = self._placed(page, levels, len(planes) if on_channels else 0)
            else:
                pixels = color.arrange(page, recipe.color)
            kind = (pixels.shape, page.stored, page.white)
            if not planes:
                first_kind = kind
            elif kind != first_kind:
                raise ImageError(_mismatch(first_kind, kind))
            planes.append(pixels)
        depth = 1 if on_channels else len(planes)
        if len(planes) > 1:
            pixels = np.concatenate(planes, axis=2 if on_channels else 0)
            planes.clear()
        plan = self._plan(pixels.shape, depth, *sizes, page.white, alpha, window.box if window else recipe.region)
        image, margin, shape, origin = plan
        array = self._values(page.stored, page.white, image.channels, levels).apply(pixels, image, losses)
        if margin:
            array = geometry.add_margin(array, image, margin, recipe)
        if levels and not self._levels:
            origin = origin._replace(input_range=levels * (image.channels // len(levels)))
        return patchify(array, origin.image, recipe.patchify) if recipe.patchify else array.reshape(shape), origin

    def measured(self, page: Page) -> Array:
        """The pixels that percentiles are taken of: in the output's channels, and NaN where there is no data."""
        return self._measured(color.keep_channels(page, self.recipe) if self.recipe.channels else page)

    def mask(self, page: Page, pad_value: int = MASK_PADDING, window: Window | None = None) -> Array:
        """A mask with its image's geometry, and its indices as they are."""
        if self.recipe.region and not window:
            page = geometry.cut_region(page, self.recipe.region)
        return masks.follow(page, self.placement(page.size), resampler_of(self._filter).nearest, pad_value)

    def _place(self, size: Size) -> Placement:
        placement = geometry.place(size, self.recipe)
        padded = [canvas.size for canvas in (placement.frame, placement.margin) if canvas]
        for width, height in (placement.first or placement.scaled, placement.scaled, placement.size, *padded):
            if width * height > self.max_pixels:
                raise ImageError(f"it would be scaled to {width}x{height}, which is past --max-pixels.")
        return placement

    def _cut(self, page: Page, hook: Hook | None, window: Window | None) -> tuple[Size, Page]:
        """The original's size, and the part of the page that the recipe takes."""
        recipe, original = self.recipe, window.size if window else page.size
        if recipe.channels:
            page = color.keep_channels(page, recipe)
        if recipe.region and not window:
            page = geometry.cut_region(page, recipe.region)
        return original, _hooked(page, hook) if hook else page

    def _measured(self, page: Page) -> Array:
        if self.recipe.nodata is not None:
            page = without_nodata(page, math.nan)
        return color.arrange(color.reduce(page, self.recipe, {}), self.recipe.color)

    def _reduced(self, page: Page, losses: dict[str, int]) -> Page:
        if self.recipe.nodata is not None:
            if page.nodata is None:
                losses["untagged"] = 1
            page = without_nodata(page, float(self.recipe.nodata))
        page = color.reduce(page, self.recipe, losses)
        if self._trusts_floats and page.white == 1 and page.stored.kind == "f" and leaves_unit_range(page.pixels):
            losses["outside"] = 1
        return page

    def _own_levels(self, page: Page, ranked: Levels | None, alpha: bool) -> Levels | None:
        if self.recipe.input_range == "window":
            return own_window(page)
        return (*ranked[:-1], (0.0, page.white or 255.0)) if ranked and alpha else ranked

    def _placed(self, page: Page, levels: Levels | None, pages_before: int) -> Array:
        """The page's pixels in the output's channels and geometry. `pages_before` are stacked before it on C."""
        recipe, placement = self.recipe, self.placement(page.size)

        def padded(pixels: Array, canvas: Canvas) -> Array:
            if self._percentiles:  # black may lie between two stored numbers
                pixels = pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)
            channels = pixels.shape[2]
            own = levels and (levels[pages_before * channels :][:channels] or levels)
            shade = np.resize(per_channel("--pad-value", recipe.pad_value, channels, np.float64), channels)
            return geometry.pad(pixels, canvas, in_stored_units(shade, own or ((0.0, page.white or 255.0),)))

        if placement.frame:  # the padding has a colour, so a grey page needs the output's channels first
            framed = padded(color.arrange(page, recipe.color), placement.frame)
            page = page.holding(framed, color.has_alpha(page, recipe.color))
        if recipe.float_resize:
            page = replace(page, pixels=page.pixels.astype(np.float32), stored=np.dtype(np.float32))
        page = geometry.scale_and_crop(page, placement, self._filter, recipe.pass_order)
        pixels = page.pixels if placement.frame else color.arrange(page, recipe.color)
        return padded(pixels, placement.canvas) if placement.canvas else pixels

    def _new_plan(
        self,
        shape: tuple[int, ...],
        depth: int,
        original: Size,
        source: Size,
        white: float | None,
        alpha: bool,
        cut: Box | None,
    ) -> _Plan:
        """`shape` is of the stacked planes. `source` is the size that the geometry started from."""
        placement = self.placement(source)
        image = ImageShape(shape[2], depth, shape[0] // depth, shape[1])
        margin, scale = placement.margin, placement.scale
        whole = image._replace(width=margin.size[0], height=margin.size[1]) if margin else image
        left, top = cut[:2] if cut else (0, 0)
        offset = (placement.offset[0] - left * scale[0], placement.offset[1] - top * scale[1])
        patch = cut if self.recipe.patch else None
        origin = Origin(whole, original, scale, offset, white, alpha, patch, None, placement.visible)
        return _Plan(image, margin, self.recipe.sample_shape(whole), origin)


def _hooked(page: Page, hook: Hook) -> Page:
    result = hook(np.array(page.pixels, order="C"))
    if not isinstance(result, np.ndarray) or result.ndim not in (2, 3) or not result.size:
        raise ImageError("transform must return a height x width x channels array.")
    changed = page_of_array(result)
    if changed.stored != page.stored and not changed.stored.kind == page.stored.kind == "f":
        raise ImageError(f"transform returned {result.dtype}, so its scale is unknown. Return {page.stored}, as given.")
    changed.white = page.white
    if changed.pixels.shape[2] == page.pixels.shape[2]:
        changed.alpha, changed.premultiplied, changed.spare = page.alpha, page.premultiplied, page.spare
    return changed


def page_of_array(array: Array) -> Page:
    """A caller's HWC or HW array, read as a file of that type would be."""
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "buif":
        raise ImageError(f"it is {array.dtype} {array.shape}, but an image is height x width x channels numbers.")
    if array.dtype == bool:
        return Page.of(array * np.uint8(255))
    return Page.of(array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False))


def _mismatch(first: Any, other: Any) -> str:
    (a, a_type, _), (b, b_type, _) = first, other
    if a[:2] != b[:2]:
        return f"its pages differ in size ({a[1]}x{a[0]} and {b[1]}x{b[0]}). Add --size or --page-range."
    return f"its pages differ ({a[2]} channels of {a_type}, and {b[2]} of {b_type}). Add --page-range."
