"""The part of two aligned tensors that causes are fitted on, and the pieces that they are then checked on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Normalisation

MAX_SAMPLE = 1 << 27
MOST_VALUES = 1 << 19
_PIECE = 1 << 16
_JPEG_BLOCK = 8


@dataclass(frozen=True)
class Excerpt:
    a: Array
    b: Array
    """Both are channels x tiles x H x W, in float64."""
    dtypes: tuple[np.dtype[Any], np.dtype[Any]]
    order: tuple[int, ...] | None
    """Where each channel was in B."""
    normalisation: Normalisation | None

    @property
    def flat(self) -> tuple[Array, Array]:
        """Both as channels x values."""
        return self.a.reshape(len(self.a), -1), self.b.reshape(len(self.b), -1)

    @cached_property
    def spread(self) -> float:
        return float(self.flat[1].std(axis=1).mean())

    @cached_property
    def steps(self) -> tuple[Array, Array]:
        """For each side and channel, the spacing of its values if they lie on an even grid. Else 0."""
        ours, theirs = (np.array([grid_step(values) for values in side]) for side in self.flat)
        return ours, theirs


def grid_step(values: Array) -> float:
    """The spacing of values that lie on an even grid of 16 steps or more, as 8-bit ones do. Else 0."""
    levels = np.unique(values)
    if not 2 < len(levels) <= 4096:
        return 0.0
    gaps = np.diff(levels)
    step = float(np.mean(gaps[gaps < 1.3 * gaps.min()]))
    on_grid = np.abs(gaps / step - np.rint(gaps / step)).max() < 0.05
    return step if on_grid and 15 <= np.ptp(levels) / step <= 70_000 else 0.0


def tiles(one: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    """Two C x H x W samples whole or, if they are large, nine tiles from all over them."""
    channels, height, width = one.shape
    rows, columns = height, width
    if one.size > MOST_VALUES:
        area = max(MOST_VALUES // (9 * channels), 1)
        columns = min(width, max(math.isqrt(area), area // height))
        rows = min(height, area // columns)
    for top in _starts(height, rows):
        for left in _starts(width, columns):
            box = np.s_[:, top : top + rows, left : left + columns]
            yield one[box], other[box]


def pieces(one: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    """All of two C x H x W samples, a little at a time, as channels x values."""
    channels, height, width = one.shape
    columns = min(width, max(_PIECE // channels, 1))
    rows = max(_PIECE // (channels * columns), 1)
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            box = np.s_[:, top : top + rows, left : left + columns]
            ours, theirs = one[box].astype(np.float64, order="C"), other[box].astype(np.float64, order="C")
            yield ours.reshape(channels, -1), theirs.reshape(channels, -1)


def _starts(length: int, tile: int) -> Sequence[int]:
    """On JPEG's grid, so that its blocks can be seen in each tile."""
    return sorted({(length - tile) * share // 6 // _JPEG_BLOCK * _JPEG_BLOCK for share in (1, 3, 5)})


def without_gaps(one: Array, other: Array) -> tuple[Array, Array]:
    """As float64. Where either value is not finite, both take the values of a place where they are."""
    one, other = one.astype(np.float64, order="C"), other.astype(np.float64, order="C")
    if not np.isfinite(one.sum() + other.sum()):
        for ours, theirs in zip(one, other, strict=True):
            finite = np.isfinite(ours) & np.isfinite(theirs)
            for plane in (ours, theirs):
                plane[~finite] = plane[finite][0] if finite.any() else 0
    return one, other


def exceeds(errors: Array, limit: Array | float) -> bool:
    """Whether any finite error is past its limit. A NaN or an infinity is reported apart from the causes."""
    over = np.abs(errors) > limit
    return bool(over.any() and np.isfinite(errors[over]).any())
