"""From a fitted line to the round or well-known `--range`, `--mean` and `--std` that give the same bytes."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from imgconv.core.page import Array, Page, is_float
from imgconv.diagnose.recovery.geometries import Fields
from imgconv.recipe import Recipe
from imgconv.recipe.presets import CAFFE, CLIP, HALVES, IMAGENET
from imgconv.transform.sample import Transform

_KNOWN = (IMAGENET, CLIP, HALVES)
_ULPS = 6
_TRUSTED_MISFIT = 0.05


def value_fields(stored: Array, target: Array, white: float | None, misfit: float) -> Iterator[Fields]:
    """Recipe fields that may turn `stored` into `target`, the plainest first. Both are channels x pixels.

    `misfit` is the share of the target that no line explains. Where it is large, fitted numbers mean nothing.
    """
    yield {}
    yield {"range": "native"} if white != 255 else {"range": (0, 255)}
    usual = _usual_fields(len(stored))
    if is_float(target.dtype):
        yield from usual
    if misfit > _TRUSTED_MISFIT or not np.isfinite(target.astype(np.float64)).all():
        return
    pairs = [_distinct(*_unsaturated(ours, theirs)) for ours, theirs in zip(stored, target, strict=True)]
    slope, offset = _lines(pairs)
    if not np.isfinite(slope).all() or not slope.all():
        return
    top = white or 255.0
    if not is_float(target.dtype):
        yield from _quantized([{}, *usual], slope * top, offset)
        return
    if np.ptp(slope) <= 1e-3 * abs(slope[0]) and np.ptp(offset) <= 1e-3 * abs(slope[0]) * top:
        low, high = float(offset.mean()), float(offset.mean() + slope.mean() * top)
        for digits in range(5):
            if round(low, digits) != round(high, digits):
                yield {"range": (round(low, digits) + 0.0, round(high, digits))}
    # No real std is negative, and those of an image's channels are alike.
    if slope.min() > 0 and (slope.max() < 2 * slope.min() or misfit < 1e-6):
        for snap in (_round_numbers, _exact_numbers):
            ways = [_standardising(pairs, slope, offset, top, high, target.dtype, snap) for high in (1, 255)]
            yield from sorted(ways, key=lambda fields: len(str(fields)))


def pad_value(recipe: Recipe, padding: Array) -> list[int]:
    """The colour that the recipe's values step brings nearest to the padding, which is channels x pixels."""
    ramp = Page.of(np.broadcast_to(np.arange(256, dtype=np.uint8)[None, :, None], (1, 256, len(padding))), False)
    steps = {name: getattr(recipe, name) for name in ("range", "mean", "std", "quantize", "dtype")}
    table = Transform(Recipe(color="native", **steps)).sample([ramp], {})[0][:, 0].astype(np.float64)
    usual = np.median(padding.astype(np.float64), axis=1, keepdims=True)
    levels: list[int] = np.abs(table - usual).argmin(axis=1).tolist()
    return levels[:1] if len(set(levels)) == 1 else levels


def _usual_fields(channels: int) -> list[Fields]:
    usual: list[Fields] = [{"range": (-1, 1)}]
    if channels == 3:
        usual += [{key: numbers[key][::step] for key in numbers} for numbers, step in product(_KNOWN, (1, -1))]
        usual += [{"range": (0, 255), "mean": CAFFE["mean"][::step]} for step in (1, -1)]
    return usual


def _unsaturated(stored: Array, target: Array) -> tuple[Array, Array]:
    """Integers that were clipped to their type are off the line."""
    if target.dtype.kind not in "iu":
        return stored, target
    inside = (np.iinfo(target.dtype).min < target) & (target < np.iinfo(target.dtype).max)
    return (stored[inside], target[inside]) if inside.any() else (stored, target)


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


def _lines(pairs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Each channel's slope and offset. A flat channel borrows the others' slope."""
    moved = [(x - x.mean(), y) for x, y in pairs]
    slope = np.array([np.sum(x * y) / np.sum(x * x) if np.ptp(x) else np.nan for x, y in moved])
    slope[np.isnan(slope)] = np.nansum(slope) / np.isfinite(slope).sum()
    return slope, np.array([y.mean() - own * x.mean() for own, (x, y) in zip(slope, pairs, strict=True)])


class _Channel(NamedTuple):
    """One channel's values before and after `(x - mean) / std`, and the mean and std that were fitted."""

    before: Array
    after: Array
    dtype: Any
    mean: float
    std: float

    def error(self, mean: float, std: float) -> float:
        work = self.before.dtype.type
        values = ((self.before - work(mean)) / work(std)).astype(self.dtype)
        return float(np.abs(values.astype(np.float64) - self.after).mean())


def _standardising(
    pairs: list[tuple[Array, Array]],
    slope: Array,
    offset: Array,
    top: float,
    high: int,
    dtype: Any,
    snap: Callable[[_Channel], tuple[float, float]],
) -> Fields:
    """The mean and std for `--range 0:high`."""
    work: Any = np.float64 if dtype == np.float64 else np.float32
    snapped = [
        snap(_Channel(x.astype(work) / work(top / high), y, dtype, -own_offset * std, std))
        for (x, y), own_offset, std in zip(pairs, offset, high / top / slope, strict=True)
    ]
    fields: Fields = {} if high == 1 else {"range": (0, high)}
    for name, numbers, plain in zip(("mean", "std"), zip(*snapped, strict=True), (0, 1), strict=True):
        if set(numbers) != {plain}:
            fields[name] = numbers[:1] if len(set(numbers)) == 1 else numbers
    return fields


def _round_numbers(channel: _Channel) -> tuple[float, float]:
    """The mean and std with the fewest digits that do about as well as any."""
    digits = sorted(product(range(10), repeat=2), key=sum)
    rounded = dict.fromkeys((round(channel.mean, m) + 0.0, round(channel.std, s)) for m, s in digits)
    errors = {pair: channel.error(*pair) for pair in rounded if pair[1]}
    good_enough = 1.02 * min(errors.values(), default=0) + 1e-7 * np.abs(channel.after).max()
    return next((pair for pair, error in errors.items() if error <= good_enough), (channel.mean, channel.std))


def _exact_numbers(channel: _Channel) -> tuple[float, float]:
    """A mean and std that were computed are not round, but lie among the floats next to the fitted ones."""
    work, rounded = channel.before.dtype.type, _round_numbers(channel)
    if 0 < channel.error(*rounded) < 1e-5 * np.abs(channel.after).max():
        for steps in sorted(product(range(-_ULPS, _ULPS + 1), repeat=2), key=lambda steps: np.abs(steps).sum()):
            mean, std = (
                work(value) + step * np.spacing(work(value)) for value, step in zip(channel[3:], steps, strict=True)
            )
            if not channel.error(mean, std):
                return float(str(mean)), float(str(std))
    return rounded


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
