"""The marks of edits that change fine detail, as another resize does. Any one of them rules `resampling` out."""

import numpy as np
from numpy.polynomial import Polynomial

from imgconv.core.page import Array
from imgconv.diagnose.causes.neighbourhoods import NEAR, Neighbourhoods
from imgconv.diagnose.measures import rms, standardised
from imgconv.transform.color import GRAY_WEIGHTS


def is_local(around: Neighbourhoods) -> bool:
    """Something was drawn on one part."""
    return not around.differs_everywhere


def is_sparse(around: Neighbourhoods) -> bool:
    """Scattered pixels were replaced. Another filter changes nearly all the busy ones."""
    return bool(np.median(np.abs(around.gap[around.busy])) < 0.5)


def is_noise(around: Neighbourhoods) -> bool:
    """The smoother side tells neither which way it goes, nor where it is strong."""
    unclipped = around.unclipped[0] & around.unclipped[1]
    smoother = not around.b_is_sharper
    if rms(around.kernel_rests[smoother] * unclipped) <= 0.95 * rms(around.gap * unclipped):
        return False
    gaps = (around.steps[1] - around.steps[0]).std(axis=(2, 3))[unclipped]
    details = around.steps[smoother].std(axis=(2, 3))[unclipped]
    return bool(np.sum(standardised(gaps) * standardised(details)) < 0.15)


def is_denoising(around: Neighbourhoods) -> bool:
    """It changes calm parts by far more, for their detail, than busy ones."""
    calm, busy = (rms(around.gap[part]) / (around.activity[part].mean() + 1) for part in (around.calm, around.busy))
    return bool(calm > 3 * busy)


def is_tone_curve(around: Neighbourhoods) -> bool:
    """A pixel's own value decides the gap, and its neighbours do not."""
    left = [
        gap - Polynomial.fit(values, gap, 5, domain=[values.min(), values.max() + 1], full=True)[0](values)
        for values, gap in zip(around.values[0], around.gap, strict=True)
    ]
    return rms(np.array(left)) < 0.7 * rms(around.gap)


def is_in_color(around: Neighbourhoods) -> bool:
    """A resize treats every channel alike. Compression spares brightness, and spends its error on colour."""
    if len(around.gap) < 3:
        return False
    busy = around.busy.any(axis=0)
    gap, detail = around.gap[:3, busy], around.steps[around.b_is_sharper][NEAR].mean(axis=(2, 3))[:3, busy]
    gap_gray, detail_gray = GRAY_WEIGHTS @ gap, GRAY_WEIGHTS @ detail
    beyond_rounding = rms(gap - gap_gray) - 0.5
    return beyond_rounding * rms(detail_gray) > 2 * rms(detail - detail_gray) * rms(gap_gray)


def is_jpeg(around: Neighbourhoods) -> bool:
    a, b = map(_jpeg_trace, around.pictures)
    return abs(a - b) > 0.08


def is_convolution(around: Neighbourhoods) -> bool:
    """A blur or a sharpening leaves nothing but its own rounding, however busy the picture is."""
    sizes = [(rms(rest[around.busy]), rms(rest[around.calm])) for rest in around.kernel_rests]
    return any(busy < 0.36 or (busy < 1.5 and busy < 1.2 * calm) for busy, calm in sizes)


def is_wide_convolution(around: Neighbourhoods) -> bool:
    """One that reaches past the neighbourhood leaves more. But no two resizes differ so much, and so predictably."""
    return around.left_by_kernel < min(0.22, 0.6 * rms(around.gap) / rms(around.activity))


def is_adaptive_filter(around: Neighbourhoods) -> bool:
    return around.left_by_adaptive_filters < 0.93


def is_picked_from_neighbours(around: Neighbourhoods) -> bool:
    """A rank filter or a jitter stays within each 3 x 3. Of two resizes, only a near blur of the other does."""
    overshoots = (
        np.abs(gap - gap.clip(steps[NEAR].min(axis=(2, 3)), steps[NEAR].max(axis=(2, 3)))) > 0.5
        for steps, gap in zip(around.steps, (around.gap, -around.gap), strict=True)
    )
    return around.left_by_kernel > 0.62 and any(side.mean() < 0.001 for side in overshoots)


def is_warp(around: Neighbourhoods) -> bool:
    """A slight rotation, or an elastic distortion."""
    return around.left_by_warping < 0.93


EDITS = (
    is_local,
    is_sparse,
    is_noise,
    is_denoising,
    is_tone_curve,
    is_in_color,
    is_jpeg,
    is_convolution,
    is_wide_convolution,
    is_adaptive_filter,
    is_picked_from_neighbours,
    is_warp,
)


def _jpeg_trace(planes: Array) -> float:
    """How many more of the fine cosine terms are zero on JPEG's grid of 8 x 8 blocks than beside it."""
    gray = np.tensordot(GRAY_WEIGHTS, planes, 1) if len(planes) == 3 else planes[0]
    cosines = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    rows, columns = ((side - 3) // 8 for side in gray.shape[1:])
    shares = []
    for start in (0, 3):
        blocks = gray[:, start : start + 8 * rows, start : start + 8 * columns].reshape(-1, rows, 8, columns, 8)
        blocks = blocks.swapaxes(2, 3).reshape(-1, 8, 8)
        terms = (cosines @ blocks[np.ptp(blocks, axis=(1, 2)) > 12] @ cosines.T)[:, 1:, 1:]
        shares.append(float(np.mean(np.abs(terms) < 0.7)) if terms.size else 0.0)
    return shares[0] - shares[1]
