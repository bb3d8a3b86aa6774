"""One side holds the other's values as 8-bit codes, or has been through them: code = value / scale + zero."""

from typing import Any, NamedTuple

import numpy as np

from imgconv.core.page import Array, is_float
from imgconv.diagnose.causes.cause import Cause, Explanation
from imgconv.diagnose.causes.excerpt import Excerpt, exceeds, grid_step
from imgconv.diagnose.causes.lines import Line
from imgconv.diagnose.causes.misreading import misread
from imgconv.diagnose.causes.rounding import looks_rounded
from imgconv.diagnose.measures import rms

_FEWEST_CODES = 8
_SLACK = 0.55  # in codes: half of one for rounding, and a little for the fit


class Quantiser(NamedTuple):
    scale: float
    zero: int
    low: float
    high: float

    def rest(self, values: Array, codes: Array) -> Array:
        return np.asarray(codes - np.clip(values / self.scale + self.zero, self.low, self.high))


def quantised(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    """Floats on one side, and int8 or uint8 on the other."""
    coded = [dtype in (np.int8, np.uint8) for dtype in excerpt.dtypes]
    side = int(coded[1])
    if not coded[side] or not is_float(excerpt.dtypes[1 - side]):
        return None
    stored = excerpt.dtypes[side]
    other_sign = np.dtype(np.uint8 if stored == np.int8 else np.int8)
    return _quantised_to(stored, excerpt, side) or _quantised_to(other_sign, excerpt, side)


def _quantised_to(dtype: np.dtype[Any], excerpt: Excerpt, side: int) -> Explanation | None:
    def reread(codes: Array) -> Array:
        lowest = np.iinfo(dtype).min
        return np.asarray((codes - lowest) % 256 + lowest)

    values, codes = excerpt.flat[1 - side], reread(excerpt.flat[side])
    quantiser = _fitted(values, codes, dtype)
    if quantiser is None or (quantiser.zero == 0 and _is_pixel_scale(quantiser.scale)):
        return None
    numbers = f"{quantiser.scale:.8g}", quantiser.zero
    words = (
        f"{'AB'[side]} is {'BA'[side]} quantised to {dtype}, with scale {numbers[0]} and zero point "
        f"{numbers[1]}. {('--a-quantize', '--quantize')[side]} {numbers[0]},{numbers[1]} undoes that."
    )
    causes = [Cause("quantisation", words)]
    if dtype != excerpt.dtypes[side]:
        causes.insert(0, misread("AB"[side], dtype.name, excerpt.dtypes[side].name))

    def holds(*sides: Array) -> bool:
        return not exceeds(quantiser.rest(sides[1 - side], reread(sides[side])), _SLACK)

    return Explanation(causes, len(causes), rms(quantiser.rest(values, codes)) / codes.std(), holds)


def quantised_and_restored(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    """Floats on both sides, of which one has only the 256 values that the codes stand for."""
    if not all(map(is_float, excerpt.dtypes)):
        return None
    return _restored(excerpt, 1) or _restored(excerpt, 0)


def _restored(excerpt: Excerpt, side: int) -> Explanation | None:
    values, restored = excerpt.flat[1 - side], excerpt.flat[side]
    step = grid_step(restored)
    if not step or _is_pixel_scale(step):
        return None
    low, high = round(restored.min() / step), round(restored.max() / step)
    quantiser = Quantiser(step, 0, low, high)
    rest = quantiser.rest(values, restored / step)
    unclipped = np.abs(values - restored) < step
    if high - low > 255 or exceeds(rest, _SLACK) or not looks_rounded(rest * unclipped):
        return None
    # Only a clipped end, or the use of every code, fixes the zero point.
    least = 127 - high if values.max() > restored.max() + step else -128 - low
    most = -128 - low if values.min() < restored.min() - step else 127 - high
    if least > most or not low <= 0 <= high:
        return None
    zero = f"zero point {least}" if least == most else f"a zero point from {least} to {most}"
    words = (
        f"{'AB'[side]} has been rounded to even steps, as by int8 quantisation with scale {step:.5g} and {zero}. "
        "Compare it with a reference that is quantised too."
    )

    def holds(*sides: Array) -> bool:
        codes = sides[side] / step
        widened = quantiser._replace(low=min(low, np.nanmin(codes)), high=max(high, np.nanmax(codes)))
        return not exceeds(widened.rest(sides[1 - side], codes), _SLACK)

    return Explanation([Cause("precision", words)], 0, rms(rest) * step / excerpt.spread, holds)


def _is_pixel_scale(scale: float) -> bool:
    """0..255 against 0..1 or against itself has plainer names: `scale` and `precision`."""
    return any(abs(scale / usual - 1) < 1e-3 for usual in (1, 1 / 255))


def _fitted(values: Array, codes: Array, dtype: np.dtype[Any]) -> Quantiser | None:
    """Of the scales that explain the codes best, the one with the fewest digits."""
    limits = np.iinfo(dtype)
    inside = (limits.min < codes) & (codes < limits.max)
    x, y = values[inside], codes[inside]
    if len(np.unique(y)) < _FEWEST_CODES or not np.ptp(x):
        return None
    slope = np.sum((x - x.mean()) * y) / np.sum((x - x.mean()) ** 2)
    zero = round(y.mean() - slope * x.mean())
    # Each value allows a band of slopes, and where they all overlap is far narrower than a fit's error.
    ends = np.sort([(y - zero + half)[x != 0] / x[x != 0] for half in (-0.5, 0.5)], axis=0)
    scale = 2 / (ends[0].max() + ends[1].min())
    if not 0 < scale < np.inf:
        return None
    rounded = [float(f"{scale:.{digits}g}") for digits in range(1, 9)]
    quantisers = [Quantiser(number, zero, int(limits.min), int(limits.max)) for number in rounded]
    errors = [np.abs(quantiser.rest(values, codes)).max() for quantiser in quantisers]
    good_enough = max(min(errors), 0.5) + 1e-4
    if min(errors) > _SLACK:
        return None
    return next(quantiser for quantiser, error in zip(quantisers, errors, strict=True) if error <= good_enough)
