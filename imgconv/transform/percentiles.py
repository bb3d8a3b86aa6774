"""`np.percentile` of an image that is too large to hold, exact, from a few passes over its strips."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from imgconv.core.page import Array
from imgconv.transform.levels import Levels

_DIGIT = 16


def streamed_percentiles(strips: Callable[[], Iterable[Array]], percents: tuple[float, float]) -> Levels:
    """For each channel, over its finite values. `strips` gives height x width x channels arrays, the same each time.

    Each pass counts 16 more bits of the values that lie either side of a percentile, so 16-bit images need one.
    """
    counts, dtype = _count(strips(), None, 0)
    totals = [int(channel[0].sum()) for channel in counts]
    places = [[max(total - 1, 0) * (percent / 100) for percent in percents] for total in totals]
    # For each value that is wanted: its leading bits so far, and its rank among the values that begin so.
    wanted = [
        [(0, min(math.floor(place) + step, max(total - 1, 0))) for place in own for step in (0, 1)]
        for own, total in zip(places, totals, strict=True)
    ]
    for known in range(0, 8 * dtype.itemsize, _DIGIT):
        if known:
            counts, _ = _count(strips(), [{lead for lead, _ in own} for own in wanted], known)
        wanted = [
            [_narrowed(lead, rank, channel[lead]) for lead, rank in own]
            for own, channel in zip(wanted, counts, strict=True)
        ]
    levels = []
    for own, both, total in zip(wanted, places, totals, strict=True):
        pairs = _values([key for key, _ in own], dtype).reshape(2, 2) if total else np.zeros((2, 2))
        black, white = (float(np.quantile(pair, [place % 1])[0]) for pair, place in zip(pairs, both, strict=True))
        levels.append((black, white))
    return tuple(levels)


def _count(
    strips: Iterable[Array], leads: list[set[int]] | None, known: int
) -> tuple[list[dict[int, Array]], np.dtype[Any]]:
    """For each channel and each of its `leads`, a histogram of the next bits of the values that begin with it."""
    counts: list[Any] = []
    for strip in strips:
        counts = counts or [Counter() for _ in range(strip.shape[2])]
        for channel, histograms in enumerate(counts):
            keys = _keys(strip[..., channel].ravel())
            keys >>= max(8 * keys.itemsize - known - _DIGIT, 0)
            for lead in leads[channel] if leads else [0]:
                digits = keys[keys >> _DIGIT == lead].astype(np.uint16) if known else keys.astype(np.uint16)
                histograms[lead] += np.bincount(digits, minlength=1 << _DIGIT)
    return counts, strip.dtype


def _narrowed(lead: int, rank: int, histogram: Array) -> tuple[int, int]:
    below = np.cumsum(histogram)
    digit = min(int(np.searchsorted(below, rank, side="right")), len(below) - 1)
    return lead << _DIGIT | digit, rank - int(below[digit] - histogram[digit])


def _keys(values: Array) -> Array:
    """New unsigned numbers, in the order of the finite values."""
    unsigned = np.dtype(f"u{values.itemsize}")
    sign = unsigned.type(1 << (8 * values.itemsize - 1))
    if values.dtype.kind != "f":
        return np.asarray(values.view(unsigned) ^ sign) if values.dtype.kind == "i" else values.copy()
    bits = values[np.isfinite(values)].view(unsigned)
    return np.where(bits & sign, ~bits, bits | sign)


def _values(keys: list[int], dtype: np.dtype[Any]) -> Array:
    bits = np.array(keys, np.uint64).astype(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << (8 * dtype.itemsize - 1))
    if dtype.kind == "f":
        return np.where(bits & sign, bits ^ sign, ~bits).view(dtype)
    return np.asarray(bits ^ sign if dtype.kind == "i" else bits).view(dtype)
