"""A recipe's steps in their fixed order: decoded pages in, one sample out."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from imgconv.core import layouts
from imgconv.core.choices import MAX_PIXELS
from imgconv.core.errors import ImageError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe
from imgconv.transform import color, geometry
from imgconv.transform.geometry import Placement
from imgconv.transform.resize import Size
from imgconv.transform.values import Values, per_channel

Hook = Callable[[Array], Array]

MASK_PADDING = 255
_MOST_PLANS = 4096


class Origin(NamedTuple):
    """What the manifest says of a sample. Images of one size and kind share one."""

    image: ImageShape
    size: tuple[int, int]
    scale: tuple[float, float]
    offset: tuple[float, float]
    white: float | None


class Transform:
    """Applies one recipe, and keeps what it works out for the next image of the same kind."""

    def __init__(self, recipe: Recipe, max_pixels: int = MAX_PIXELS) -> None:
        self.recipe = recipe
        self.max_pixels = max_pixels
        self._moves = bool(recipe.size or recipe.shorter)
        self._filter = geometry.picking_filter(recipe.filter) if recipe.color == "index" else recipe.filter
        self._placements: dict[tuple[int, int], Placement] = {}
        self._values: dict[object, Values] = {}
        self._plans: dict[object, tuple[Values, tuple[int, ...], Origin]] = {}

    def placement(self, size: tuple[int, int]) -> Placement:
        found = self._placements.get(size)
        if found is None:
            found = geometry.place(size, self.recipe)
            for width, height in (found.first or found.scaled, found.scaled, found.size):
                if width * height > self.max_pixels:
                    raise ImageError(f"it would be scaled to {width}x{height}, which is past --max-pixels.")
            if len(self._placements) < _MOST_PLANS:
                self._placements[size] = found
        return found

    def sample(self, pages: Iterable[Page], losses: dict[str, int], hook: Hook | None = None) -> tuple[Array, Origin]:
        """One sample, without its N axis. Several pages are stacked on D, or on C under `--pages channels`."""
        planes: list[Array] = []
        for page in pages:
            original = page.size
            pixels, page, source = self._plane(page, losses, hook)
            kind = (pixels.shape, page.stored, page.white)
            if not planes:
                first_kind, sizes = kind, (original, source)
            elif kind != first_kind:
                raise ImageError(_mismatch(first_kind, kind))
            planes.append(pixels)
        depth = 1
        if len(planes) > 1:
            on_channels = self.recipe.pages == "channels"
            depth = 1 if on_channels else len(planes)
            pixels = np.concatenate(planes, axis=2 if on_channels else 0)
            planes.clear()
        key = (kind, sizes, pixels.shape)
        plan = self._plans.get(key)
        if plan is None:
            rows, width, channels = pixels.shape
            plan = self._plan(page, ImageShape(channels, depth, rows // depth, width), *sizes)
            if len(self._plans) < _MOST_PLANS:
                self._plans[key] = plan
        values, shape, origin = plan
        return values.apply(pixels, origin.image, losses).reshape(shape), origin

    def mask(self, page: Page) -> Array:
        """A mask with its image's geometry, and its indices as they are."""
        if self.recipe.region:
            page = geometry.cut_region(page, self.recipe.region)
        page = color.reduce(page, Recipe(color="index"), {})
        if page.stored.kind == "f":
            raise ImageError("it holds floats, not indices.")
        placement = self.placement(page.size)
        pixels = geometry.scale_and_crop(page, placement, geometry.picking_filter(self._filter), "auto").pixels
        if placement.box[2:] != placement.size:
            pixels = geometry.pad(pixels, placement, np.array(MASK_PADDING))
        return np.ascontiguousarray(pixels[..., 0])

    def _plane(self, page: Page, losses: dict[str, int], hook: Hook | None) -> tuple[Array, Page, tuple[int, int]]:
        recipe = self.recipe
        if recipe.channels:
            page = color.keep_channels(page, recipe.channels)
        if recipe.region:
            page = geometry.cut_region(page, recipe.region)
        if hook:
            page = _hooked(page, hook)
        source = page.size
        page = color.reduce(page, recipe, losses)
        if not self._moves:
            return color.arrange(page, recipe.color), page, source
        placement = self.placement(source)
        page = geometry.scale_and_crop(page, placement, self._filter, recipe.pass_order)
        pixels = color.arrange(page, recipe.color)
        if placement.box[2:] != placement.size:
            fill = np.asarray(per_channel("--pad-value", recipe.pad_value, pixels.shape[2], np.float64))
            black, white = recipe.input_range or (0.0, page.white or 255.0)
            pixels = geometry.pad(pixels, placement, black + fill * (white - black) / 255)
        return pixels, page, source

    def _plan(
        self, page: Page, image: ImageShape, original: Size, source: Size
    ) -> tuple[Values, tuple[int, ...], Origin]:
        """`source` is the size that the geometry started from, after the region and the hook."""
        kind = (page.stored, page.white, image.channels)
        if kind not in self._values:
            self._values[kind] = Values(self.recipe, *kind)
        placement = self.placement(source)
        origin = Origin(image, original, placement.scale, placement.offset, page.white)
        return self._values[kind], layouts.sample_shape(self.recipe.layout, image), origin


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
