"""What is left between two aligned samples: a scale and offset, then rounding or another resampling."""

from typing import NamedTuple

import numpy as np

from imgconv.core.page import Array, dtype_named
from imgconv.diagnose.resampling import another_filter, rms, rounded_between_passes, smoothed

_FLOAT32 = 2.0**-23
_FEWEST_VALUES = 6
LAST_DIGITS = "they differ only in the last digits, as float32 arithmetic in another order does"


class Fit(NamedTuple):
    """B = scale * A + offset per channel, up to `rest`."""

    kind: str | None
    """None, "scale" or "normalisation"."""
    scale: Array
    offset: Array
    rest: str | None
    """None when exact, "precision" or "resampling"."""
    detail: str = ""
    error: float = 0.0
    """The root mean square that remains, over B's spread."""


def explain(a: Array, b: Array) -> Fit | None:
    """The simplest fit that leaves nothing unexplained. Both are channels x samples x H x W."""
    flat_a, flat_b = a.reshape(len(a), -1), b.reshape(len(b), -1)
    live = np.ptp(flat_a, axis=1) > 0
    if not live.any() or (live & (np.ptp(flat_b, axis=1) == 0)).any():
        return None
    spread = float(flat_b.std(axis=1).mean())
    models = _models(flat_a, flat_b, live)
    rests = [flat_b - (scale[:, None] * flat_a + offset[:, None]) for _, scale, offset in models]
    errors = [float(np.sqrt(np.mean(rest**2))) / spread for rest in rests]
    if not min(errors) < 0.9:
        return None
    for (kind, scale, offset), rest in zip(models, rests, strict=True):
        size = np.abs(flat_b).max(axis=1) + np.abs(offset) + np.abs(scale * flat_a.T).max(axis=0)
        if (np.abs(rest).max(axis=1) <= 3 * _FLOAT32 * size).all() and min(errors) < 0.01:
            return Fit(kind, scale, offset, None, LAST_DIGITS if rest.any() else "")
    steps = np.array([[_step(values) for values in side] for side in (flat_a, flat_b)])
    for (kind, scale, offset), rest, error in zip(models, rests, errors, strict=True):
        if error < 0.2 and (detail := _rounding(flat_a, flat_b, rest, scale, steps)):
            return Fit(kind, scale, offset, "precision", detail, error)
    return _resampled(a, b, live, steps) if min(a.shape[2:]) >= 16 else None


def _models(a: Array, b: Array, live: Array) -> list[tuple[str | None, Array, Array]]:
    """No change, one factor, and a line for each channel, each by least squares."""
    ones, zeros = np.ones(len(a)), np.zeros(len(a))
    models: list[tuple[str | None, Array, Array]] = [(None, ones, zeros)]
    if a.size >= _FEWEST_VALUES // 2:
        models.append(("scale", ones * np.vdot(a, b) / np.vdot(a, a), zeros))
    if a.shape[1] >= _FEWEST_VALUES:
        mean_a, mean_b = a.mean(axis=1), b.mean(axis=1)
        moved = a - mean_a[:, None]
        scale = np.vecdot(moved, b - mean_b[:, None]) / np.where(live, np.vecdot(moved, moved), 1)
        scale = np.where(live, scale, scale[live].mean())
        models.append(("normalisation", scale, mean_b - scale * mean_a))
    return models


def _step(values: Array) -> float:
    """The spacing of values that lie on an even grid of 16 steps or more, as 8-bit ones do. Else 0."""
    levels = np.unique(values[:: len(values) // 100_000 | 1])
    if not 2 < len(levels) <= 4096:
        return 0.0
    gaps = np.diff(levels)
    step = float(np.mean(gaps[gaps < 1.3 * gaps.min()]))
    on_grid = np.abs(gaps / step - np.rint(gaps / step)).max() < 0.05
    return step if on_grid and 15 <= np.ptp(levels) / step <= 70_000 else 0.0


def _rounding(a: Array, b: Array, rest: Array, scale: Array, steps: Array) -> str | None:
    """Which side was rounded, if that accounts for all of `rest`."""
    largest = np.abs(rest).max(axis=1)
    if (largest <= 2e-5 * np.abs(b).max()).all() and np.mean(rest != 0) > 0.01:
        return LAST_DIGITS
    for name, values, factor, step in (
        ("B", b, np.ones(len(b)), steps[1]),
        ("A", a, np.abs(scale), steps[0]),
    ):
        whole = bool((values == np.rint(values)).all())
        for dtype, epsilon in (("bfloat16", 2.0**-7), ("float16", 2.0**-10)):
            held = not whole and np.array_equal(values, values.astype(dtype_named(dtype)).astype(np.float64))
            if held and (largest <= 1.5 * epsilon * factor * np.abs(values).max()).all() and np.mean(rest != 0) > 0.01:
                return f"{name} has been rounded to {dtype}"
        width = np.where(step > 0, step, step.max()) * factor
        narrow = (np.ptp(rest, axis=1) <= 1.1 * width).all() and (largest <= 1.1 * width).all()
        if (
            step.any()
            and narrow
            and np.mean(np.abs(rest) > 0.02 * width[:, None]) > 0.03
            and _is_scattered(rest, width)
        ):
            return f"{name} has been rounded or cut to steps of {step.max():.3g}"
    return None


def _is_scattered(rest: Array, width: Array) -> bool:
    """Rounding touches values everywhere; an edit touches one run of them."""
    touched = np.asarray((np.abs(rest) > 0.02 * width[:, None]).any(axis=0))
    return sum(bool(part.any()) for part in np.array_split(touched, 8)) >= min(5, len(touched) // 2)


def _resampled(a: Array, b: Array, live: Array, steps: Array) -> Fit | None:
    """Two resamplings of one image agree once both are blurred, so the line is fitted there."""
    soft_a, soft_b = (smoothed(side, 5).reshape(len(a), -1) for side in (a, b))
    if not (np.ptp(soft_a, axis=1) > 0)[live].all():
        return None
    models = _models(soft_a, soft_b, live)
    errors = [rms(soft_b - (scale[:, None] * soft_a + offset[:, None])) for _, scale, offset in models]
    level = float(np.mean(np.ptp(b.reshape(len(b), -1), axis=1)[live])) / 255
    level = max(level, float(steps[1].max())) if steps[1].max() < 4 * level else level
    kind, scale, offset = next(
        m for m, error in zip(models, errors, strict=True) if error <= 1.35 * errors[-1] + 0.3 * level
    )
    if (scale <= 0).any():
        return None
    a = a * scale[:, None, None, None] + offset[:, None, None, None]
    detail = rounded_between_passes(a, b, steps[1]) or another_filter(a, b, level)
    error = rms(b - a) / float(b.reshape(len(b), -1).std(axis=1).mean())
    return Fit(kind, scale, offset, "resampling", detail, error) if detail else None
