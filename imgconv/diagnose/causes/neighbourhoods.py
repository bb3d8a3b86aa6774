"""How well the difference between two pictures can be predicted from the pixels round about."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imgconv.core.page import Array
from imgconv.diagnose.measures import rms

_POINTS = 3000
_BANDS = 4
_REACH = 3
_SIDE = 2 * _REACH + 1
NEAR = np.s_[..., _REACH - 1 : _REACH + 2, _REACH - 1 : _REACH + 2]


class Neighbourhoods:
    """Scattered pixels of two pictures, each with the 7 x 7 around it. Values are in 8-bit levels."""

    def __init__(self, a: Array, b: Array) -> None:
        """Both are channels x tiles x H x W."""
        self.pictures = a, b
        windows = [sliding_window_view(side, (_SIDE, _SIDE), axis=(2, 3)) for side in (a, b)]
        tiles, height, width = windows[0].shape[1:4]
        chosen = np.random.default_rng(0).permutation(tiles * height * width)[:_POINTS]
        tile, rows, columns = np.unravel_index(chosen, (tiles, height, width))
        self.part = rows * _BANDS // height * _BANDS + columns * _BANDS // width
        ours, theirs = (side[:, tile, rows, columns] for side in windows)
        self.values = ours[..., _REACH, _REACH], theirs[..., _REACH, _REACH]
        self.gap = self.values[1] - self.values[0]
        self.steps = ours - self.values[0][..., None, None], theirs - self.values[1][..., None, None]
        """For each side, how far each neighbour is from the pixel: channels x points x 7 x 7."""
        activities = [np.sqrt(np.square(side[NEAR]).mean(axis=(2, 3))) for side in self.steps]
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
        yield np.sort(steps[NEAR].reshape(*self.gap.shape, -1))  # a median, a minimum or a maximum
        yield np.sort(steps[NEAR][..., 1, :])  # or one along a row
        yield np.sort(steps[NEAR][..., 1])
        unlikeness = np.abs(steps).mean(axis=0, keepdims=True)
        for spread in (2, 5, 12, 30):  # bilateral filters, narrow and wide
            likeness = np.exp(-np.square(unlikeness / spread) / 2)
            for part in (NEAR, np.s_[...]):
                yield ((steps[part] * likeness[part]).sum(axis=(2, 3)) / likeness[part].sum(axis=(2, 3)))[..., None]

    @property
    def left_by_warping(self) -> float:
        """The share that is left if each part may move its own way, when whole rows and columns already may."""
        steps = self.steps[0] + self.steps[1]
        across = (steps[..., _REACH, _REACH + 1] - steps[..., _REACH, _REACH - 1])[..., None]
        down = (steps[..., _REACH + 1, _REACH] - steps[..., _REACH - 1, _REACH])[..., None]
        row, column, part = (np.eye(_BANDS**2)[index] for index in (*np.divmod(self.part, _BANDS), self.part))
        resized = self.left_over(0, [across * column, down * row])
        return rms(self.left_over(0, [across * part, down * part])) / (rms(resized) or 1)

    @property
    def differs_everywhere(self) -> bool:
        """Whether most parts of the picture that have detail also have their share of the gap."""
        gaps, details = (np.bincount(self.part, np.abs(values).sum(axis=0)) for values in (self.gap, self.activity))
        has_share = gaps * details.sum() > 0.08 * details * gaps.sum()
        return bool(details[has_share].sum() > 0.8 * details.sum())
