"""Whether two aligned pictures are one image resized in two ways: the cause `resampling`.

The original is gone, so this cannot be checked by undoing it. But two resizes each keep detail of the original
that the other lacks, while an edit of one picture can be predicted from that picture. The thresholds come from
`benchmarks/causes.py --tuning`.
"""

import numpy as np

from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause, Explanation
from imgconv.diagnose.causes.edits import EDITS
from imgconv.diagnose.causes.excerpt import Excerpt
from imgconv.diagnose.causes.lines import Line, fitted_lines
from imgconv.diagnose.causes.neighbourhoods import Neighbourhoods
from imgconv.diagnose.measures import rms, roughness

_LEAST_SIDE = 16
_FIX = "Resize with the same filter, antialiasing and pass order."


def resampled(excerpt: Excerpt) -> Explanation | None:
    if not _shows_pictures(excerpt):
        return None
    level = _level(excerpt)
    line = _coarse_line(excerpt, level)
    if line is None:
        return None
    rest = line.rest(*excerpt.flat).reshape(excerpt.b.shape)
    around = Neighbourhoods((excerpt.b - rest) / level, excerpt.b / level)
    how = _other_pass_order(excerpt, rest, around) or _other_filter(around)
    if how is None:
        return None
    limit = 6 * rms(rest) + level

    def holds(a: Array, b: Array) -> bool:
        return rms(np.nan_to_num(line.rest(a, b), posinf=0, neginf=0)) <= limit

    cause = Cause("resampling", f"One image seems to have been resized in two ways: {how}. {_FIX}")
    return Explanation([*line.causes, cause], line.cost, rms(rest) / excerpt.spread, holds)


def _shows_pictures(excerpt: Excerpt) -> bool:
    """Feature maps have many channels, or are as rough as noise."""
    channels, tiles, height, width = excerpt.a.shape
    smoothest = min(roughness(side.reshape(channels * tiles, height, width)) for side in (excerpt.a, excerpt.b))
    return channels <= 4 and min(height, width) >= _LEAST_SIDE and smoothest < 1


def _level(excerpt: Excerpt) -> float:
    """One 8-bit step, in B's units."""
    by_range, by_grid = float(np.ptp(excerpt.flat[1], axis=1).mean()) / 255, float(excerpt.steps[1].max())
    return by_grid if by_range / 2 < by_grid < 8 * by_range else by_range


def _blurred(planes: Array) -> Array:
    """Five passes of 1-2-1 along both axes, as channels x values."""
    for _ in range(5):
        planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
        planes = (planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16
    return planes.reshape(len(planes), -1)


def _coarse_line(excerpt: Excerpt, level: float) -> Line | None:
    """Two resizes of one image agree once both are blurred, so the line is fitted there."""
    a, b = _blurred(excerpt.a), _blurred(excerpt.b)
    lines = [line for line in fitted_lines(excerpt, a, b) if (line.scale > 0).all()]
    errors = [line.error * excerpt.spread for line in lines]
    for line, error in zip(lines, errors, strict=True):
        if error <= 1.35 * min(errors) + 0.3 * level:
            detail = rms(line.rest(*excerpt.flat))
            # An edit that darkens or brightens a little must not hide behind a scale of nearly 1.
            is_evident = not line.causes or rms(excerpt.b - excerpt.a) > 3 * detail
            return line if is_evident and error <= 0.62 * detail + 0.1 * level else None
    return None


def _other_pass_order(excerpt: Excerpt, rest: Array, around: Neighbourhoods) -> str | None:
    """Rounding between the passes moves some 8-bit values by a level, up as often as down."""
    steps = excerpt.steps[1]
    if not steps.all():
        return None
    levels = rest / steps[:, None, None, None]
    moved = np.abs(levels) > 0.5
    if np.abs(levels - np.rint(levels)).max() > 0.2 or not 0.0005 < moved.mean() < 0.28:
        return None
    if np.mean(np.abs(levels[moved]) > 1.5) > 0.1 or abs(levels[moved].mean()) > 0.5:
        return None
    # A faint filter also moves values by a level, but their neighbours tell which way.
    if around.left_by_kernel < 0.93 or around.left_by_adaptive_filters < 0.93 or not around.differs_everywhere:
        return None
    return f"{moved.mean():.0%} of the values are a level or so apart, as another pass order or rounding leaves them"


def _other_filter(around: Neighbourhoods) -> str | None:
    if any(is_edit(around) for is_edit in EDITS):
        return None
    return f"they differ only in fine detail, and {'B' if around.b_is_sharper else 'A'} is the sharper"
