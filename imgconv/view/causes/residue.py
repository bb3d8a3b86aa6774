"""What is left between two aligned samples: a scale and offset, then rounding or another resampling."""

from typing import NamedTuple

import numpy as np

from imgconv.page import Array, dtype_named

_FLOAT32 = 2.0**-23
_FEWEST_VALUES = 6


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
            return Fit(kind, scale, offset, None)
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
        return "they differ only in the last digits, as float32 arithmetic in another order does"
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
    touched = np.flatnonzero((np.abs(rest) > 0.02 * width[:, None]).any(axis=0))
    return bool(np.ptp(touched) > 0.5 * rest.shape[1])


def _smoothed(planes: Array, times: int = 1) -> Array:
    """A 1-2-1 blur along both axes. Each pass takes a pixel off every edge."""
    for _ in range(times):
        planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
        planes = (planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16
    return planes


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _inner(planes: Array, margin: int) -> Array:
    return planes[..., margin:-margin, margin:-margin]


def _activity(planes: Array) -> Array:
    """The range of values in each 5 x 5 neighbourhood."""
    ends = []
    for pick in (np.minimum, np.maximum):
        rows = pick.reduce([planes[..., k : planes.shape[-2] - 4 + k, :] for k in range(5)])
        ends.append(pick.reduce([rows[..., k : rows.shape[-1] - 4 + k] for k in range(5)]))
    return np.asarray(ends[1] - ends[0])


def _resampled(a: Array, b: Array, live: Array, steps: Array) -> Fit | None:
    """Two resamplings of one image agree once both are blurred, so the line is fitted there."""
    soft_a, soft_b = (_smoothed(side, 5).reshape(len(a), -1) for side in (a, b))
    if not (np.ptp(soft_a, axis=1) > 0)[live].all():
        return None
    models = _models(soft_a, soft_b, live)
    errors = [_rms(soft_b - (scale[:, None] * soft_a + offset[:, None])) for _, scale, offset in models]
    level = float(np.mean(np.ptp(b.reshape(len(b), -1), axis=1)[live])) / 255
    level = max(level, float(steps[1].max())) if steps[1].max() < 4 * level else level
    kind, scale, offset = next(
        m for m, error in zip(models, errors, strict=True) if error <= 1.35 * errors[-1] + 0.3 * level
    )
    if (scale <= 0).any():
        return None
    a = a * scale[:, None, None, None] + offset[:, None, None, None]
    detail = _rounded_between_passes(a, b, steps[1]) or _another_filter(a, b, level)
    error = _rms(b - a) / float(b.reshape(len(b), -1).std(axis=1).mean())
    return Fit(kind, scale, offset, "resampling", detail, error) if detail else None


def _rounded_between_passes(a: Array, b: Array, step: Array) -> str | None:
    """Another pass order moves a share of 8-bit values by a level or so, and never where the image is flat."""
    if not step.any():
        return None
    levels = (b - a) / np.where(step > 0, step, step.max())[:, None, None, None]
    moved = np.abs(levels) > 0.5
    if np.abs(levels - np.rint(levels)).max() > 0.2 or not 0.0005 < moved.mean() < 0.4:
        return None
    if np.mean(np.abs(levels[moved]) > 1.5) > 0.1 or abs(levels[moved].mean()) > 0.5 or np.abs(levels).max() > 32:
        return None
    flat = _activity(a) < 0.5 * step.max()
    if flat.sum() > 50 and _inner(moved, 2)[flat].mean() > 0.4 * moved.mean():
        return None
    if not _is_everywhere(_inner(moved, 2).astype(float), (~flat).astype(float)):
        return None
    return f"{moved.mean():.0%} of the values are a level or so apart, as another pass order or rounding leaves them"


def _is_everywhere(rest: Array, detail: Array) -> bool:
    """Whether most parts of the picture that have detail also have their share of the difference."""
    sums = [
        np.array([part.sum() for band in np.array_split(side, 4, axis=-2) for part in np.array_split(band, 4, axis=-1)])
        for side in (rest, detail)
    ]
    fair = sums[0] > 0.08 * sums[1] * sums[0].sum() / max(sums[1].sum(), 1e-300)
    return bool(sums[1][fair].sum() > 0.8 * sums[1].sum())


def _another_filter(a: Array, b: Array, level: float) -> str | None:
    """Noise, compression, a tone curve, a blur and an edit each fail one of these tests."""
    rest = b - a
    inner = np.abs(_inner(rest, 2))
    activity = np.minimum(_activity(a), _activity(b))
    # The same picture, coarsely: what differs is fine detail.
    coarse = _rms(_smoothed(rest, 5))
    if coarse > 0.62 * _rms(rest) + 0.1 * level or coarse > 0.25 * float(_smoothed(a, 5).std(axis=(1, 2, 3)).mean()):
        return None
    # The difference follows the detail: little where the picture is smooth, and some wherever it is not.
    calm, busy = np.quantile(activity, [0.25, 0.85])
    busy_part = inner[activity > busy] if (activity > busy).any() else inner[activity >= busy]
    if inner[activity <= calm].mean() > 0.5 * busy_part.mean() and inner.mean() > 0:
        return None
    if (
        not _is_everywhere(inner, np.maximum(_activity(a), _activity(b)))
        or np.mean(inner > 3 * _activity(a) + 12 * level) > 0.02
    ):
        return None
    # Shapes a few pixels wide keep their contrast, which a blur or a sharpening would change.
    bands = [_inner(_smoothed(side, 1), 2) - _smoothed(side, 3) for side in (a, b)]
    gain = _rms(bands[1]) / max(_rms(bands[0]), 1e-300)
    gains = [_rms(_inner(_smoothed(side, 3), 3) - _smoothed(side, 6)) for side in (a, b)]
    if (
        not 0.5 < gain < 2
        or not 0.8 < gains[1] / max(gains[0], 1e-300) < 1.25
        or _is_blocky(rest)
        or _loses_only_color(a, b)
    ):
        return None
    if abs(gain - 1) < 0.01:
        return "they differ only in fine detail"
    return f"they differ only in fine detail, and {'B' if gain > 1 else 'A'} is the sharper"


def _is_blocky(rest: Array) -> bool:
    """JPEG's error is tied to a grid of 8 x 8 blocks: it jumps at their edges more than within them."""
    ratios = []
    for axis in (-1, -2):
        jumps = np.moveaxis(np.abs(np.diff(rest, axis=axis)), axis, 0)
        phases = np.array([jumps[phase::8].mean() for phase in range(8)])
        ratios.append(phases[7] / max(np.median(phases[:7]), 1e-300))
    return bool(min(ratios) > 1.04 and max(ratios) < 3)


def _loses_only_color(a: Array, b: Array) -> bool:
    """A resize treats every channel alike. Compression spares brightness and blurs the colour."""
    if len(a) != 3:
        return False
    shares = []
    for mix in ((0.3, 0.59, 0.11), (0.5, -0.5, 0), (0, -0.5, 0.5)):
        one, other = (np.tensordot(mix, side, 1) for side in (a, b))
        fine = [_inner(side, 1) - _smoothed(side) for side in (one, other)]
        shares.append(_rms(one - other) / max(*map(_rms, fine), 1e-300))
    return min(shares[1:]) > 2.5 * shares[0] and min(shares[1:]) > 1.0
