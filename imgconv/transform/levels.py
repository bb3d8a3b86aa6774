"""Which stored numbers are black and white, and which are no measurement at all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page

Levels = tuple[tuple[float, float], ...]
"""Black and white: one pair for all channels, or a pair for each."""


def blacks_and_whites(levels: Levels, channels: int) -> tuple[Array, Array]:
    if len(levels) not in (1, channels):
        raise ImageError(f"it has {channels} channels, but --input-range has {len(levels)} pairs.")
    blacks, whites = np.array(levels, np.float64).T
    return blacks, whites


def in_stored_units(color: Array, levels: Levels) -> Array:
    """A colour that is given in 0..255, with a number for each channel."""
    black, white = blacks_and_whites(levels, len(color))
    return np.asarray(black + color * (white - black) / 255)


def percentiles(planes: Sequence[Array], ranks: tuple[float, float], apart: bool = False) -> Levels:
    """For each channel of height x width x channels arrays, over their finite values: together, or each `apart`."""
    if apart:
        return tuple(pair for plane in planes for pair in percentiles([plane], ranks))
    if len({plane.shape[2] for plane in planes}) > 1:
        raise ImageError("its pages differ in their channels. Add --page-range.")
    levels = []
    for channel in range(planes[0].shape[2]):
        values = np.concatenate([plane[..., channel] for plane in planes], axis=None)
        if values.dtype.kind == "f":
            values = values[np.isfinite(values)]
        black, white = np.percentile(values, ranks, overwrite_input=True).tolist() if values.size else (0.0, 0.0)
        levels.append((black, white))
    return tuple(levels)


def leaves_unit_range(pixels: Array) -> bool:
    """Whether floats, which are taken to lie in 0..1, do not. NaNs are passed over."""
    return bool(np.fmin.reduce(pixels, axis=None) < 0 or np.fmax.reduce(pixels, axis=None) > 1)


def own_window(page: Page) -> Levels:
    if page.window is None:
        raise ImageError("it has no window of its own, as a DICOM may. Give --input-range A:B or p1:p99.")
    return (page.window,)


def without_nodata(page: Page, replacement: float) -> Page:
    """The page with its no-data value replaced. It turns to floats if its type cannot hold the replacement."""
    if page.nodata is None:
        return page
    pixels = page.pixels
    missing = np.isnan(pixels) if np.isnan(page.nodata) else pixels == page.nodata
    if pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        if not (replacement.is_integer() and limits.min <= replacement <= limits.max):
            pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
    return replace(page, pixels=np.where(missing, pixels.dtype.type(replacement), pixels), stored=pixels.dtype)
