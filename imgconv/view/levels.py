"""Which stored numbers are black and white, and what to undo first."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgconv.core import notation
from imgconv.core.page import Array, is_float
from imgconv.recipe.presets import CAFFE, CLIP, IMAGENET
from imgconv.view.options import Percentiles

Numbers = tuple[float, ...]

_MOST_RANKED = 1 << 23


@dataclass(frozen=True)
class Levels:
    span: tuple[float, float] | None = None
    """Black and white once the rest is undone. None while that is not known."""
    mean: Numbers | None = None
    std: Numbers | None = None
    bias: Any = None
    """Numbers per channel, or a C x D x H x W array."""
    quantize: tuple[float, int] | None = None
    name: str = ""
    """How to speak of a guess."""
    color: str | None = None

    def undone(self, planes: Array, work: Any) -> Array:
        """A new C x D x H x W array with the quantisation, bias, std and mean taken back."""
        values = planes.astype(work, order="C")
        if self.quantize:
            values -= self.quantize[1]
            values *= self.quantize[0]
        for numbers, step in ((self.bias, np.subtract), (self.std, np.multiply), (self.mean, np.add)):
            if numbers is not None:
                operand = np.asarray(numbers, work)
                step(values, operand if operand.ndim == 4 else operand.reshape(-1, 1, 1, 1), out=values)
        return values


_STANDARDISED = (
    Levels((0, 1), IMAGENET["mean"], IMAGENET["std"], name="standardised with ImageNet's mean and std"),
    Levels((0, 1), CLIP["mean"], CLIP["std"], name="standardised with CLIP's mean and std"),
    Levels((0, 255), CAFFE["mean"], name="BGR 0..255 less Caffe's mean", color="bgr"),
)


def finite(values: Array) -> Array:
    return values[np.isfinite(values)] if is_float(values.dtype) else values.reshape(-1)


def extremes(arrays: Iterable[Array]) -> tuple[float, float]:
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


def span_from_data(rule: str | Percentiles, arrays: Iterable[Array], total: int) -> tuple[float, float]:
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


def guess(dtype: np.dtype[Any], low: float, high: float, probe: Array) -> Levels:
    """The likely convention of values in low..high. `probe` is some of them, as channels x values.

    Where no convention fits, the span is left as None.
    """

    def known(black: float, white: float) -> Levels:
        return Levels((black, white), name=notation.spell((black, white), ".."))

    if not is_float(dtype):
        if low >= 0 and high <= 255:
            return known(0, 1 if high == 1 or dtype.kind == "b" else 255)
        if dtype == np.int8:
            return known(-128, 127)
        if dtype == np.uint16:
            return known(0, next(top for top in (1023, 4095, 65535) if high <= top))
        return Levels(name="other")
    probe = probe.astype(np.float64)
    probe = probe[:, np.isfinite(probe).all(axis=0)]
    if low >= 0 and (0.1 < high <= 1 or high == 0):
        return known(0, 1)
    # An 8-bit image leaves its 256 steps in the values, which tells the conventions apart for certain.
    blur = {"float16": 0.1, "bfloat16": 0.0}.get(dtype.name, 0.01)
    candidates = [known(0, 255), known(-1, 1), *(_STANDARDISED if len(probe) == 3 else ())]
    with np.errstate(all="ignore"):
        eight_bit = [_as_eight_bit(levels, probe) for levels in candidates]
    for levels, steps in zip(candidates, eight_bit, strict=True):
        black, white = levels.span or (0, 0)
        inside = _within(steps, 0.5) and (levels.mean or (black <= low and high <= white))
        if inside and max(-low, high) > 0.1 and _are_whole(steps, blur):
            return levels
    if low >= 0 and 1.5 / 255 < high <= 1 and _are_whole(probe * 255, blur):
        return known(0, 1)  # a dark 8-bit image, not a map of small numbers
    if 0.1 < high <= 1.1 and low >= -0.1 * high:
        return known(0, 1)
    if low >= -1.1 and high <= 1.1 and max(-low, high) > 0.5:
        return known(-1, 1)
    if 32 <= high <= 281 and low >= -0.1 * high:
        return known(0, 255)
    if len(probe) == 3 and -2.2 < low < -1 and high < 2.7 and max(-low, high) > 1.6 and _within(eight_bit[2], 3):
        return _STANDARDISED[0]
    return Levels(name="standardised" if -12 < low < -1 and 1 < high < 12 else "other")


def _as_eight_bit(levels: Levels, probe: Array) -> Array:
    low, high = levels.span or (0, 1)
    return np.asarray((levels.undone(probe[:, None, None], np.float64) - low) * (255 / (high - low)))


def _are_whole(steps: Array, slack: float) -> bool:
    return bool(steps.size and np.abs(steps - np.rint(steps)).max() < slack)


def _within(steps: Array, slack: float) -> bool:
    return bool(steps.size and steps.min() > -slack and steps.max() < 255 + slack)
