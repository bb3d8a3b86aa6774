"""Black and white, taken from the numbers themselves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from imgconv.core.page import Array, is_float

Span = tuple[float, float]
"""The numbers that are drawn black and white."""

_MOST_RANKED = 1 << 23


@dataclass(frozen=True)
class Percentiles:
    low: float
    high: float


def finite(values: Array) -> Array:
    return values[np.isfinite(values)] if is_float(values.dtype) else values.reshape(-1)


def extremes(arrays: Iterable[Array]) -> Span:
    """The least and greatest finite value, or zeros if there is none."""
    low, high = np.inf, -np.inf
    for values in arrays:
        with np.errstate(invalid="ignore"):
            ends = (float(values.min()), float(values.max())) if values.size else (np.inf, -np.inf)
        if values.size and not np.isfinite(ends).all():
            kept = finite(values)
            ends = (float(kept.min()), float(kept.max())) if kept.size else (np.inf, -np.inf)
        low, high = min(low, ends[0]), max(high, ends[1])
    return (low, high) if low <= high else (0.0, 0.0)


def span_from_data(rule: str | Percentiles, arrays: Iterable[Array], total: int) -> Span:
    """Percentiles are exact up to 8 million values, and taken from an even spread of them beyond that."""
    if isinstance(rule, Percentiles):
        step = max(1, -(-total // _MOST_RANKED)) | 1
        kept = np.concatenate([finite(values)[::step].astype(np.float64) for values in arrays])
        low, high = np.percentile(kept, [rule.low, rule.high]).tolist() if kept.size else (0.0, 0.0)
    else:
        low, high = extremes(arrays)
        if rule == "max":
            low, high = 0.0, max(high, 0.0)
        elif rule == "centred":
            high = max(-low, high) or 1.0
            low = -high
    return (low, high) if low < high else (low, low + max(1.0, abs(low)))


def ticks(span: Span) -> tuple[str, str, str]:
    """Labels for its low end, its middle and its high end, with as many digits as tell them apart."""
    low, high = span
    half = abs(high / 2 - low / 2) or 1.0  # halved first, so that the widest floats do not overflow
    decimals = 2 - math.floor(math.log10(half) + math.log10(2))
    digits = 3 + max(0, math.floor(math.log10(max(abs(low), abs(high), half) / half)))

    def label(value: float) -> str:
        if not -4 <= decimals <= 6:
            return f"{value + 0:.{digits}g}"
        return np.format_float_positional(round(value, max(decimals, 0)) + 0.0, trim="-")

    return label(low), label(low / 2 + high / 2), label(high)


def spell(span: Span) -> str:
    return "..".join(ticks(span)[::2])
