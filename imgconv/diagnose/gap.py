"""How far two tensors of one size differ, in one pass."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.core.page import Array, is_float

_CACHED = 1 << 15


@dataclass
class Gap:
    """The errors and the cosine cover the positions where both are finite. Positions count in C order."""

    differing: int
    samples: Array
    """For each sample, whether it differs."""
    max_abs: float = 0.0
    mean_abs: float = 0.0
    cosine: float = 1.0
    nonfinite: int = 0
    """Positions where a NaN or an infinity meets something else."""
    first: int | None = None
    worst: int | None = None


class Tolerance(NamedTuple):
    atol: float | None = None
    rtol: float | None = None
    min_cosine: float | None = None

    @classmethod
    def parse(cls, atol: Any, rtol: Any, min_cosine: Any) -> "Tolerance":
        def number(flag: str, value: Any, wanted: str) -> float | None:
            return None if value is None else notation.numbers(flag, value, wanted, (1,))[0]

        tolerance = cls(
            number("--atol", atol, "a number from 0 up"),
            number("--rtol", rtol, "a number from 0 up"),
            number("--min-cosine", min_cosine, "a number from -1 to 1"),
        )
        if min(tolerance.atol or 0, tolerance.rtol or 0) < 0:
            raise UsageError("--atol and --rtol cannot be negative.")
        if abs(tolerance.min_cosine or 0) > 1:
            raise UsageError("--min-cosine must be from -1 to 1, such as 0.999.")
        return tolerance

    def allowed(self, b: Array) -> Array | float:
        return (self.atol or 0) + (self.rtol * np.abs(b.astype(np.float64)) if self.rtol else 0)

    def accepts(self, gap: Gap) -> bool:
        if self.min_cosine is None:
            return not gap.differing
        only_cosine = self.atol is None and self.rtol is None
        return gap.cosine >= self.min_cosine and not (gap.nonfinite if only_cosine else gap.differing)


def distance(a: Array, b: Array) -> Array:
    """|a - b| in float64: 0 where both are NaN or the same infinity, and infinite where only one is."""
    if not is_float(a.dtype) and not is_float(b.dtype) and 8 in (a.itemsize, b.itemsize):
        if np.result_type(a, b).kind == "f":  # int64 with uint64, which no NumPy type spans
            return np.asarray(np.abs(a.astype(object) - b.astype(object)), np.float64)
        # float64 would round them, but the larger less the smaller always fits the unsigned type.
        return np.asarray(np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64), np.float64)
    with np.errstate(all="ignore"):
        gaps = np.abs(a.astype(np.float64) - b.astype(np.float64))
        if (odd := np.isnan(gaps)).any():
            gaps[odd] = np.where((a[odd] == b[odd]) | (np.isnan(a[odd]) & np.isnan(b[odd])), 0, np.inf)
    return np.asarray(gaps)


@np.errstate(all="ignore")
def measure_gap(a: Tensor, b: Tensor, tolerance: Tolerance, samples: int = 1) -> Gap:
    gap = Gap(0, np.zeros(samples, bool))
    start, total, products = 0, 0.0, np.zeros(3)
    for ours, theirs in zip(a.blocks(), b.blocks(), strict=True):
        for at in range(0, len(ours), _CACHED):
            one, other = ours[at : at + _CACHED], theirs[at : at + _CACHED]
            products += _products(one, other)
            if one.dtype != other.dtype or not np.array_equal(one.view(np.uint8), other.view(np.uint8)):
                total += _take_in(gap, one, other, tolerance, start, a.size // samples)
            start += len(one)
    gap.mean_abs = total / max(a.size - gap.nonfinite, 1)
    if gap.max_abs:
        both, lengths = products[0], math.sqrt(products[1]) * math.sqrt(products[2])
        gap.cosine = float(np.clip(both / lengths, -1, 1)) if lengths else 0.0
    return gap


def _products(a: Array, b: Array) -> Array:
    """a.b, a.a and b.b. einsum, unlike dot, starts no threads."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    products = np.array([np.einsum("i,i", x, y) for x, y in ((a, b), (a, a), (b, b))])
    if np.isfinite(products).all() or (finite := np.isfinite(a) & np.isfinite(b)).all():
        return products
    return _products(a[finite], b[finite])


def _take_in(gap: Gap, a: Array, b: Array, tolerance: Tolerance, start: int, sample_size: int) -> float:
    """Add a block that begins at `start`. Returns the sum of its errors."""
    gaps = distance(a, b)
    broken = np.isinf(gaps)
    differs = (gaps > tolerance.allowed(b)) | broken
    gaps[broken] = 0
    gap.nonfinite += int(np.count_nonzero(broken))
    if gaps.max() > gap.max_abs:
        gap.max_abs, gap.worst = float(gaps.max()), start + int(gaps.argmax())
    if differs.any():
        gap.differing += int(np.count_nonzero(differs))
        gap.first = start + int(differs.argmax()) if gap.first is None else gap.first
        rows = np.arange(start // sample_size, (start + len(a) - 1) // sample_size + 1)
        gap.samples[rows] |= np.logical_or.reduceat(differs, np.maximum(rows * sample_size - start, 0))
    return float(gaps.sum())
