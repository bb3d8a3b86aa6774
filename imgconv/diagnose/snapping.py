"""From a fitted line to the round or well-known `--range`, `--mean` and `--std` that give the same bytes."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from imgconv.core.page import Array, is_float
from imgconv.recipe.presets import CAFFE, CLIP, HALVES, IMAGENET

Fields = dict[str, Any]

_KNOWN = (IMAGENET, CLIP, HALVES)
_ULPS = 6


def value_fields(stored: Array, target: Array, white: float | None) -> Iterator[Fields]:
    """Recipe fields that may turn `stored` into `target`, the plainest first. Both are channels x pixels."""
    yield {}
    if not target.size or not np.isfinite(target.astype(np.float64)).all():
        return
    yield {"range": "native"} if white != 255 else {"range": (0, 255)}
    pairs = [_distinct(ours, theirs) for ours, theirs in zip(stored, target, strict=True)]
    slope, offset = np.array([_line(*pair) for pair in pairs]).T
    if not np.isfinite(slope).any():
        return
    offset = np.where(np.isfinite(slope), offset, np.nan)
    slope = np.where(np.isfinite(slope), slope, np.nanmean(slope))  # a flat channel borrows the others' slope
    offset = np.array(
        [b if np.isfinite(b) else y[0] - a * x[0] for a, b, (x, y) in zip(slope, offset, pairs, strict=True)]
    )
    if not slope.all():
        return
    top = white or 255.0
    known: list[Fields] = [{"range": (-1, 1)}]
    if len(stored) == 3:
        known += [{key: numbers[key][::step] for key in numbers} for numbers, step in product(_KNOWN, (1, -1))]
        known += [{"range": (0, 255), "mean": CAFFE["mean"][::step]} for step in (1, -1)]
    if not is_float(target.dtype):
        yield from _quantized([{}, *known], slope * top, offset)
        return
    yield from known
    if np.ptp(slope) <= 1e-3 * abs(slope[0]) and np.ptp(offset) <= 1e-3 * abs(slope[0]) * top:
        low, high = float(offset.mean()), float(offset.mean() + slope.mean() * top)
        for digits in range(5):
            if round(low, digits) != round(high, digits):
                yield {"range": (round(low, digits) + 0.0, round(high, digits))}
    found = [_standardising(pairs, slope, offset, top, high, target.dtype) for high in (1, 255)]
    yield from sorted(found, key=lambda fields: len(str(fields)))


def _distinct(stored: Array, target: Array) -> tuple[Array, Array]:
    """Each stored number once, with the target's mean for it. For an exact match that mean is exact."""
    step = len(stored) // 200_000 | 1
    levels, first, places = np.unique(stored[::step], return_index=True, return_inverse=True)
    values = target[::step].astype(np.float64)
    means = values[first] + np.bincount(places, values - values[first][places]) / np.bincount(places)
    if np.abs(means - values[first]).max() > 0:  # not a function of the level: fit the pixels themselves
        return stored[::step][: 4096 * 16].astype(np.float64), values[: 4096 * 16]
    keep = slice(None, None, len(levels) // 1024 + 1)
    return levels[keep].astype(np.float64), means[keep]


def _line(x: Array, y: Array) -> tuple[float, float]:
    if not np.ptp(x):
        return np.nan, np.nan
    slope = np.vdot(x - x.mean(), y - y.mean()) / np.vdot(x - x.mean(), x - x.mean())
    return float(slope), float(y.mean() - slope * x.mean())


def _standardising(
    pairs: list[tuple[Array, Array]], slope: Array, offset: Array, top: float, high: int, dtype: Any
) -> Fields:
    stds = high / top / slope
    snapped = [
        _snap(
            x / top * high if dtype == np.float64 else x.astype(np.float32) / np.float32(top / high),
            y,
            -b * std,
            std,
            dtype,
        )
        for (x, y), b, std in zip(pairs, offset, stds, strict=True)
    ]
    fields: Fields = {} if high == 1 else {"range": (0, high)}
    for name, numbers, plain in zip(("mean", "std"), zip(*snapped, strict=True), (0, 1), strict=True):
        if set(numbers) != {plain}:
            fields[name] = numbers[:1] if len(set(numbers)) == 1 else numbers
    return fields


def _snap(base: Array, wanted: Array, mean: float, std: float, dtype: Any) -> tuple[float, float]:
    """The mean and std with the fewest digits that give `wanted` exactly, or else that come near it."""
    work = base.dtype.type

    def error(mean: float, std: float) -> float:
        return float(np.abs(((base - work(mean)) / work(std)).astype(dtype).astype(np.float64) - wanted).mean())

    rounded = [(round(mean, m) + 0.0, round(std, s)) for m, s in sorted(product(range(10), repeat=2), key=sum)]
    errors = [(error(*pair), pair) for pair in dict.fromkeys(rounded) if pair[1]] or [(error(mean, std), (mean, std))]
    least = min(found for found, _ in errors)
    if 0 < least < 1e-5 * np.abs(wanted).max():  # numbers that are not round: try the floats next to the fit
        for up, over in sorted(product(range(-_ULPS, _ULPS + 1), repeat=2), key=lambda steps: np.abs(steps).sum()):
            pair = [work(value) + steps * np.spacing(work(value)) for value, steps in ((mean, up), (std, over))]
            if not error(*pair):
                return float(str(pair[0])), float(str(pair[1]))
    return next(pair for found, pair in errors if found <= 1.02 * least)


def _quantized(bases: list[Fields], rise: Array, offset: Array) -> Iterator[Fields]:
    """`rise` is how far the integers climb from black to white in each channel."""
    for fields in bases:
        low, high = fields.get("range", (0, 1))
        mean, std = np.array(fields.get("mean", 0.0)), np.array(fields.get("std", 1.0))
        scales = (high - low) / std / rise
        scale = float(scales.mean())
        if scale > 0 and np.ptp(scales) < 0.004 * scale:
            zero = round(float(np.mean(offset - (low - mean) / std / scale)))
            near = [float(f"{scale:.{digits}g}") for digits in range(1, 6)]
            near += [1 / max(round(2 / scale) / 2, 0.5)]
            near += [float(f"{scale * (1 + step * 2e-5):.6g}") for step in sorted(range(-25, 26), key=abs)]
            yield from (fields | {"quantize": (number, zero)} for number in dict.fromkeys(near))
