"""A line that gives B from A exactly, or up to rounding: the cause `precision`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause, Explanation
from imgconv.diagnose.causes.excerpt import Excerpt, exceeds
from imgconv.diagnose.causes.lines import Line
from imgconv.diagnose.measures import fits_in, rms

_FLOAT32 = 2.0**-23
_NARROW_FLOATS = {"bfloat16": 2.0**-7, "float16": 2.0**-10}
_FIX = "Use one type and formula on both sides."
LAST_DIGITS = Cause("precision", f"They differ only by float rounding, in the last digits. {_FIX}")


def exact(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    """As exact as float32 arithmetic can be."""
    a, b = excerpt.flat
    largest_a, largest_b = (np.abs(side).max(axis=1, keepdims=True) for side in (a, b))
    for line in lines:
        size = largest_b + np.abs(line.offset) + np.abs(line.scale) * largest_a
        if line.error < 0.01 and not exceeds(line.rest(a, b), 3 * _FLOAT32 * size):
            return Explanation(line.causes, line.cost, 0, partial(_holds, line, 1e-5 * size.max(), 1e-5))
    return None


def rounded_to_floats(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    """Float32 arithmetic in another order, or one side held in a narrower float."""
    a, b = excerpt.flat
    for line, rest in _near_lines(excerpt, lines):
        if not exceeds(rest, limit := 2e-5 * np.abs(b).max()):
            return _explanation(line, LAST_DIGITS, limit, 2e-5)
        for name, values, factor in (("B", b, 1), ("A", a, np.abs(line.scale))):
            for dtype, epsilon in _NARROW_FLOATS.items():
                limit = 1.5 * epsilon * factor * np.abs(values).max()
                if not exceeds(rest, limit) and _is_held_in(values, dtype):
                    cause = Cause("precision", f"{name} has been rounded to {dtype}. {_FIX}")
                    return _explanation(line, cause, limit, epsilon)
    return None


def rounded_to_steps(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    for line, rest in _near_lines(excerpt, lines):
        for name, steps, factor in (("B", excerpt.steps[1], 1), ("A", excerpt.steps[0], np.abs(line.scale))):
            width = np.where(steps > 0, steps, steps.max())[:, None] * factor
            within_a_step = (np.ptp(rest, axis=1, keepdims=True) <= 1.1 * width).all() and not exceeds(
                rest, 1.1 * width
            )
            if within_a_step and looks_rounded(rest / width):
                cause = Cause("precision", f"{name} has been rounded or cut to steps of {steps.max():.3g}. {_FIX}")
                return _explanation(line, cause, 1.1 * width, 0)
    return None


def looks_rounded(errors: Array) -> bool:
    """Rounding's errors, in steps, are all over channels x values, and fill the step as faint noise does not."""
    touched = np.abs(errors) > 0.02
    eighths = sum(bool(part.any()) for part in np.array_split(touched, 8, axis=1))
    return bool(touched.mean() > 0.03 and eighths >= min(5, touched.shape[1] // 2) and rms(errors[touched]) > 0.2)


def _near_lines(excerpt: Excerpt, lines: list[Line]) -> Iterator[tuple[Line, Array]]:
    """Those that leave a small error in many values. An edit leaves one in a few."""
    for line in lines:
        if line.error < 0.2 and np.mean((rest := line.rest(*excerpt.flat)) != 0) > 0.01:
            yield line, rest


def _is_held_in(values: Array, dtype: str) -> bool:
    """Small whole numbers fit in any float, so they show nothing."""
    return fits_in(values, dtype) and not np.array_equal(values, np.rint(values))


def _explanation(line: Line, cause: Cause, limit: Array | float, share: float) -> Explanation:
    return Explanation([*line.causes, cause], line.cost, line.error, partial(_holds, line, limit, share))


def _holds(line: Line, limit: Array | float, share: float, a: Array, b: Array) -> bool:
    """Whether the line leaves no more than an amount, plus a share of B."""
    return not exceeds(line.rest(a, b), limit + share * np.abs(b))
