"""What a survey learns from one image."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.pages import page_groups, read_page, read_planes
from imgconv.containers.frames import Frames
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Page
from imgconv.diagnose.moments import Moments, measure
from imgconv.recipe import Recipe
from imgconv.sources.source import Source
from imgconv.transform.color import arrange, reduce

_MODES = {(1, False): "gray", (2, True): "gray+alpha", (3, False): "RGB", (4, True): "RGBA"}


class Facts(NamedTuple):
    kinds: dict[str, str]
    """For each of a survey's counts, where this image goes."""
    rotated: bool
    pages: int
    digest: bytes
    extremes: list[float]
    moments: tuple[Recipe, Moments] | None


def look_at(source: Source, stats: bool, color: str | None) -> tuple[str, Facts | str]:
    """An image's name and its facts, or why it cannot be read."""
    try:
        with closing(source.open()) as file:
            return source.name, _facts(file, stats, color)
    except ImageError as error:
        return source.name, str(error)


def _facts(file: ImageFile, stats: bool, color: str | None) -> Facts:
    first = read_page(file, 0, Wanted(), {})
    channels, is_rotated = first.pixels.shape[2], file.orientation != 1
    is_scaled = first.white and first.stored.kind == "u"
    kinds = {
        "formats": file.format,
        "sizes": "{}x{}".format(*first.size),
        "depths": f"{int(first.white or 0).bit_length()}-bit" if is_scaled else first.stored.name,
        "modes": file.mode or _MODES.get((channels, first.alpha)) or f"{channels} channels",
    }
    has_axes = file.named_axes and file.pages > 1
    if has_axes:
        kinds["axes"] = "T={} Z={} C={}".format(*file.page_table().shape)
    digest, extremes = hashlib.sha256(f"{first.pixels.shape}{file.pages}".encode()), []
    for index in range(file.pages):
        pixels = np.ascontiguousarray((read_page(file, index, Wanted(), {}) if index else first).pixels)
        digest.update(pixels.data)
        finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
        extremes += [finite.min().item(), finite.max().item()] if finite.size else []
    moments = _moments(file, first, has_axes, color) if stats else None
    return Facts(kinds, is_rotated, file.pages, digest.digest(), extremes, moments)


def _moments(file: ImageFile, first: Page, has_axes: bool, color: str | None) -> tuple[Recipe, Moments] | None:
    """With the recipe that they are for: RGB where that loses no channel but alpha, and otherwise all channels."""
    if has_axes and file.page_table().shape[2] > 1:
        recipe = Recipe(pages="axes")
        planes = [plane for group in page_groups(file, recipe, {}) for plane in group.planes]
        pages: Iterator[Page] = read_planes(file, tuple(planes), Wanted(native=True), {})
    else:
        is_picture = (first.pixels.shape[2], first.alpha) in _MODES
        recipe = Recipe(color=color or ("rgb" if is_picture else "native"))
        pages = iter([read_page(file, 0, Wanted(native=True), {}) if color == "native" else first])
    try:
        total, *others = (_page_moments(page, recipe) for page in pages)
    except ImageError:  # it has no such colours, which does not make it unreadable
        return None
    for moments in others:
        total.merge(moments)
    return recipe, total


def _page_moments(page: Page, recipe: Recipe) -> Moments:
    pixels = arrange(reduce(page, recipe, {}), recipe.color)
    height, width, channels = pixels.shape
    moments = measure(Frames(Tensor.of(pixels), "hwc", 1, ImageShape(channels, 1, height, width))).moments
    white = 1.0 if recipe.color == "index" else page.white or 1.0
    moments.mean /= white
    moments.squares /= white * white
    return moments
