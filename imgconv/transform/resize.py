"""Scaling with Pillow's and OpenCV's exact results, through the native kernel or without it."""

from typing import Any

import numpy as np

from imgconv.core.page import Array, Page
from imgconv.transform import kernel

Size = tuple[int, int]
Box = tuple[int, int, int, int]

_PICKING = ("nearest", "cv-nearest")


def auto_order_is_vertical(source: Size, scaled: Size) -> bool:
    """Pillow 13's rule for scaling the height before the width."""
    return scaled[1] < source[1] and source[1] - scaled[1] > 2 * (source[0] - scaled[0])


def resize(page: Page, scaled: Size, box: Box, filter: str, pass_order: str) -> Page:
    """The `box` (x, y, width, height) of the page scaled to `scaled`."""
    pixels = page.pixels
    height, width = pixels.shape[:2]
    if (width, height) == scaled:
        left, top = box[:2]
        return page.holding(pixels[top : top + box[3], left : left + box[2]], page.alpha)
    if filter in _PICKING:  # the order changes nothing but the speed
        vertical_first = scaled[1] < height
    else:
        vertical_first = pass_order == "auto" and auto_order_is_vertical((width, height), scaled)
    weighted = (
        page.alpha
        and not page.premultiplied
        and filter not in (*_PICKING, "cv-linear")
        and page.white is not None
        and bool((pixels[..., -1] != page.white).any())
    )
    if weighted:  # so that the colour of invisible pixels does not bleed into visible ones
        pixels = _premultiply(pixels, page.white or 1.0)
    pixels = _scale(pixels, scaled, box, filter, vertical_first)
    if weighted:
        pixels = _unpremultiply(pixels, page.white or 1.0)
    if pixels.dtype.kind == "f" and page.stored.kind == "u":
        np.clip(pixels, 0, page.white, out=pixels)
    return page.holding(pixels, page.alpha)


def _scale(pixels: Array, scaled: Size, box: Box, filter: str, vertical_first: bool) -> Array:
    if pixels.dtype == np.uint8 and kernel.PATH != "python":
        return kernel.resize(pixels, scaled, box, filter, vertical_first)
    left, top, width, height = box
    across = (pixels.shape[1], scaled[0], slice(left, left + width))
    down = (pixels.shape[0], scaled[1], slice(top, top + height))
    if filter in _PICKING:
        return pixels[_picks(*down, filter)[:, None], _picks(*across, filter)]
    if filter == "cv-linear":
        return _cv_linear(pixels, _neighbours(*across, flat_at_edges=True), _neighbours(*down))
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.array(_pillow(pixels, scaled, filter, vertical_first)[down[2], across[2]])
    kind = np.uint8 if pixels.dtype == np.uint8 else np.float32
    out = np.empty((height, width, pixels.shape[2]), kind)
    for channel in range(pixels.shape[2]):
        plane = pixels[..., channel].astype(kind, copy=False)
        out[..., channel] = _pillow(plane, scaled, filter, vertical_first)[down[2], across[2]]
    return out


def _pillow(pixels: Array, scaled: Size, filter: str, vertical_first: bool) -> Array:
    """One axis per call, which holds every Pillow version to the same order."""
    from PIL import Image

    image = Image.fromarray(pixels)
    between = (image.width, scaled[1]) if vertical_first else (scaled[0], image.height)
    method = Image.Resampling[filter.upper()]
    return np.asarray(image.resize(between, method).resize(scaled, method))


def _picks(source: int, scaled: int, kept: slice, filter: str) -> Array:
    if filter == "nearest":  # Pillow adds the step again and again, and its rounding errors decide some pixels
        steps = np.full(kept.stop, source / scaled)
        steps[0] /= 2
        positions = np.cumsum(steps)[kept]
    else:
        positions = np.arange(kept.start, kept.stop) * (1 / (scaled / source))
    picks: Array = np.minimum(positions.astype(np.intp), source - 1)
    return picks


def _neighbours(source: int, scaled: int, kept: slice, flat_at_edges: bool = False) -> tuple[Array, ...]:
    """OpenCV's two source indices for each output sample, and their float32 weights."""
    positions = ((np.arange(kept.start, kept.stop) + 0.5) * (1 / (scaled / source)) - 0.5).astype(np.float32)
    near = np.floor(positions).astype(np.intp)
    share = positions - np.floor(positions)
    if flat_at_edges:
        share[(near < 0) | (near >= source - 1)] = 0
    return near.clip(0, source - 1), (near + 1).clip(0, source - 1), 1 - share, share


def _cv_linear(pixels: Array, across: tuple[Array, ...], down: tuple[Array, ...]) -> Array:
    exact = pixels.dtype == np.uint8
    weights = [across[2][:, None], across[3][:, None], down[2][:, None, None], down[3][:, None, None]]
    if exact:
        weights = [np.rint(weight * 2048).astype(np.int32) for weight in weights]
    kind: Any = np.int32 if exact else np.float32
    upper, lower = (
        pixels[rows[:, None], across[0]].astype(kind) * weights[0]
        + pixels[rows[:, None], across[1]].astype(kind) * weights[1]
        for rows in down[:2]
    )
    if exact:
        total = ((weights[2] * (upper >> 4)) >> 16) + ((weights[3] * (lower >> 4)) >> 16)
        return np.asarray((total + 2) >> 2, np.uint8)
    return np.asarray(upper * weights[2] + lower * weights[3])


def _premultiply(pixels: Array, white: float) -> Array:
    if pixels.dtype == np.uint8:
        return _pillow_mode(pixels, ("LA", "La") if pixels.shape[2] == 2 else ("RGBA", "RGBa"))
    out = pixels.astype(np.float32)
    out[..., :-1] *= out[..., -1:] / np.float32(white)
    return out


def _unpremultiply(pixels: Array, white: float) -> Array:
    if pixels.dtype == np.uint8:
        return _pillow_mode(pixels, ("La", "LA") if pixels.shape[2] == 2 else ("RGBa", "RGBA"))
    opacity = np.minimum(pixels[..., -1:] / np.float32(white), 1)
    np.divide(pixels[..., :-1], opacity, out=pixels[..., :-1], where=opacity > 0)
    return pixels


def _pillow_mode(pixels: Array, modes: tuple[str, str]) -> Array:
    from PIL import Image

    size = (pixels.shape[1], pixels.shape[0])
    return np.asarray(Image.frombytes(modes[0], size, pixels.tobytes()).convert(modes[1]))
