"""The marks of edits that change fine detail, as another resize does. Any one of them rules `resampling` out."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import Polynomial

from imgconv.core.page import Array
from imgconv.diagnose.measures import rms, standardised
from imgconv.transform.color import GRAY_WEIGHTS

_POINTS = 3000
_REACH = 3
_SIDE = 2 * _REACH + 1
_NEAR = np.s_[..., _REACH - 1 : _REACH + 2, _REACH - 1 : _REACH + 2]


class Neighbourhoods:
    """Scattered pixels of two pictures, each with the 7 x 7 around it. Values are in 8-bit levels."""

    def __init__(self, a: Array, b: Array) -> None:
        """Both are channels x tiles x H x W."""
        self.pictures = a, b
        windows = [sliding_window_view(side, (_SIDE, _SIDE), axis=(2, 3)) for side in (a, b)]
        tiles, height, width = windows[0].shape[1:4]
        chosen = np.random.default_rng(0).permutation(tiles * height * width)[:_POINTS]
        tile, self.rows, self.columns = np.unravel_index(chosen, (tiles, height, width))
        ours, theirs = (side[:, tile, self.rows, self.columns] for side in windows)
        self.values = ours[..., _REACH, _REACH], theirs[..., _REACH, _REACH]
        self.gap = self.values[1] - self.values[0]
        self.steps = ours - self.values[0][..., None, None], theirs - self.values[1][..., None, None]
        """For each side, how far each neighbour is from the pixel: channels x points x 7 x 7."""
        activities = [np.sqrt(np.square(side[_NEAR]).mean(axis=(2, 3))) for side in self.steps]
        self.b_is_sharper = bool(activities[1].mean() > activities[0].mean())
        self.activity = (activities[0] + activities[1]) / 2
        self.calm, self.busy = (
            self.activity <= np.median(self.activity),
            self.activity >= np.quantile(self.activity, 0.9),
        )
        # No filter predicts a value that was clipped to black or white.
        lows, highs = ([pick(side, axis=(1, 2, 3))[:, None] for side in (a, b)] for pick in (np.min, np.max))
        self.unclipped = [(lows[at] < self.values[at]) & (self.values[at] < highs[at]) for at in (0, 1)]

    def left_over(self, source: int, terms: list[Array], weights: Array | float = 1.0) -> Array:
        """The gap, less its best prediction from one side's neighbours and from further terms."""
        kept = weights * self.unclipped[1 - source]
        columns = np.concatenate([self.steps[source].reshape(*self.gap.shape, -1), *terms], axis=2)
        x, y = (columns * kept[..., None]).reshape(self.gap.size, -1), (self.gap * kept).reshape(-1)
        return np.asarray(y - x @ np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-12)[0]).reshape(self.gap.shape)

    @cached_property
    def kernel_rests(self) -> list[Array]:
        return [self.left_over(source, [np.ones((*self.gap.shape, 1))]) for source in (0, 1)]

    @property
    def left_by_kernel(self) -> float:
        """The share of the gap that the best convolution of either side leaves."""
        gaps = [self.gap * kept for kept in self.unclipped[::-1]]
        return min(rms(rest) / (rms(gap) or 1) for rest, gap in zip(self.kernel_rests, gaps, strict=True))

    @cached_property
    def left_by_adaptive_filters(self) -> float:
        """Of what a convolution leaves, the share that is still left by filters that adapt to the picture."""
        weights = 1 / (self.activity + 2)  # so that calm parts count too
        return min(
            rms(self.left_over(source, list(self._adaptive_terms(source)), weights))
            / (rms(self.left_over(source, [], weights)) or 1)
            for source in (0, 1)
        )

    def _adaptive_terms(self, source: int) -> Iterator[Array]:
        steps = self.steps[source]
        yield np.sort(steps[_NEAR].reshape(*self.gap.shape, -1))  # a median, a minimum or a maximum
        unlikeness = np.abs(steps).mean(axis=0, keepdims=True)
        for spread in (2, 5, 12, 30):  # bilateral filters, narrow and wide
            likeness = np.exp(-np.square(unlikeness / spread) / 2)
            for part in (_NEAR, np.s_[...]):
                yield ((steps[part] * likeness[part]).sum(axis=(2, 3)) / likeness[part].sum(axis=(2, 3)))[..., None]
        across = steps[..., _REACH, _REACH + 1] - steps[..., _REACH, _REACH - 1]
        down = steps[..., _REACH + 1, _REACH] - steps[..., _REACH - 1, _REACH]
        turn = across * (self.rows - self.rows.mean()) - down * (self.columns - self.columns.mean())
        yield turn[..., None] / self.rows.max()  # a slight rotation

    @property
    def differs_everywhere(self) -> bool:
        """Whether most parts of the picture that have detail also have their share of the gap."""
        part = self.rows * 4 // (self.rows.max() + 1) * 4 + self.columns * 4 // (self.columns.max() + 1)
        gaps, details = (np.bincount(part, np.abs(values).sum(axis=0)) for values in (self.gap, self.activity))
        has_share = gaps * details.sum() > 0.08 * details * gaps.sum()
        return bool(details[has_share].sum() > 0.8 * details.sum())


def is_local(around: Neighbourhoods) -> bool:
    """Something was drawn on one part."""
    return not around.differs_everywhere


def is_noise(around: Neighbourhoods) -> bool:
    """Two resizes differ most where even the smoother one has most detail."""
    unclipped = around.unclipped[0] & around.unclipped[1]
    if not unclipped.any():
        return True
    gaps = (around.steps[1] - around.steps[0]).std(axis=(2, 3))[unclipped]
    details = around.steps[not around.b_is_sharper].std(axis=(2, 3))[unclipped]
    return bool(np.sum(standardised(gaps) * standardised(details)) < 0.08)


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
    gap, detail = around.gap[:3, busy], around.steps[around.b_is_sharper][_NEAR].mean(axis=(2, 3))[:3, busy]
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


EDITS = (
    is_local,
    is_noise,
    is_denoising,
    is_tone_curve,
    is_in_color,
    is_jpeg,
    is_convolution,
    is_wide_convolution,
    is_adaptive_filter,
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
