"""Whether what separates two aligned pictures is the way that they were resized, and nothing else.

Both are channels x samples x H x W in the same units. `level` is one 8-bit step in those units.
"""

import numpy as np

from imgconv.core.page import Array


def smoothed(planes: Array, times: int = 1) -> Array:
    """A 1-2-1 blur along both axes. Each pass takes a pixel off every edge."""
    for _ in range(times):
        planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
        planes = (planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16
    return planes


def rms(values: Array) -> float:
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


def rounded_between_passes(a: Array, b: Array, step: Array) -> str | None:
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


def another_filter(a: Array, b: Array, level: float) -> str | None:
    """Noise, compression, a tone curve, a blur and an edit each fail one of these tests."""
    rest = b - a
    if _is_tone_curve(a, rest, level):
        return None
    inner = np.abs(_inner(rest, 2))
    activity = np.minimum(_activity(a), _activity(b))
    # The same picture, coarsely: what differs is fine detail.
    coarse = rms(smoothed(rest, 5))
    if coarse > 0.62 * rms(rest) + 0.1 * level or coarse > 0.35 * float(smoothed(a, 5).std(axis=(1, 2, 3)).mean()):
        return None
    # The difference follows the detail: little where the picture is smooth, and some wherever it is not.
    calm, busy = np.quantile(activity, [0.25, 0.85])
    busy_part = inner[activity > busy] if (activity > busy).any() else inner[activity >= busy]
    if inner[activity <= calm].mean() > 0.55 * busy_part.mean() and inner.mean() > 0:
        return None
    if (
        not _is_everywhere(inner, np.maximum(_activity(a), _activity(b)))
        or np.mean(inner > 3 * _activity(a) + 12 * level) > 0.02
    ):
        return None
    # Shapes a few pixels wide keep their contrast, which a blur or a sharpening would change.
    bands = [_inner(smoothed(side, 1), 2) - smoothed(side, 3) for side in (a, b)]
    gain = rms(bands[1]) / max(rms(bands[0]), 1e-300)
    gains = [rms(_inner(smoothed(side, 3), 3) - smoothed(side, 6)) for side in (a, b)]
    if (
        not 0.5 < gain < 2
        or not 0.8 < gains[1] / max(gains[0], 1e-300) < 1.25
        or abs(_jpeg_trace(a, level) - _jpeg_trace(b, level)) > 0.13
        or _loses_only_color(a, b)
    ):
        return None
    if abs(gain - 1) < 0.01:
        return "they differ only in fine detail"
    return f"they differ only in fine detail, and {'B' if gain > 1 else 'A'} is the sharper"


def _is_tone_curve(a: Array, rest: Array, level: float) -> bool:
    """Whether a pixel's own value, not its neighbours, decides the difference."""
    left = 0.0
    for values, gaps in zip(a.reshape(len(a), -1), rest.reshape(len(a), -1), strict=True):
        places = np.unique(np.rint(values / level), return_inverse=True)[1]
        left += float(np.sum((gaps - (np.bincount(places, gaps) / np.bincount(places))[places]) ** 2))
    return left < 0.1 * float(np.sum(rest**2))


def _jpeg_trace(planes: Array, level: float) -> float:
    """How many more of the fine cosine terms are zero on JPEG's grid of 8 x 8 blocks than beside it."""
    gray = np.tensordot((0.299, 0.587, 0.114), planes, 1) if len(planes) == 3 else planes[0]
    cosines = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    shares = []
    for start in (0, 3):
        rows, columns = ((side - 3) // 8 for side in gray.shape[1:])
        blocks = gray[:, start : start + 8 * rows, start : start + 8 * columns].reshape(-1, rows, 8, columns, 8)
        blocks = blocks.swapaxes(2, 3).reshape(-1, 8, 8)
        terms = (cosines @ blocks[np.ptp(blocks, axis=(1, 2)) > 12 * level] @ cosines.T)[:, 1:, 1:]
        shares.append(float(np.mean(np.abs(terms) < 0.7 * level)) if terms.size else 0.0)
    return shares[0] - shares[1]


def _loses_only_color(a: Array, b: Array) -> bool:
    """A resize treats every channel alike. Compression spares brightness and blurs the colour."""
    if len(a) != 3:
        return False
    shares = []
    for mix in ((0.3, 0.59, 0.11), (0.5, -0.5, 0), (0, -0.5, 0.5)):
        one, other = (np.tensordot(mix, side, 1) for side in (a, b))
        fine = [_inner(side, 1) - smoothed(side) for side in (one, other)]
        shares.append(rms(one - other) / max(*map(rms, fine), 1e-300))
    return min(shares[1:]) > 2.5 * shares[0] and min(shares[1:]) > 1.0
