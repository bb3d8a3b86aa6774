"""How far two tensors of one shape differ, in one pass."""

from dataclasses import dataclass

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.core.page import Array, is_float


@dataclass
class Gap:
    differing: int = 0
    max_abs: float = 0.0
    """Over the positions where both are finite, as is `mean_abs`."""
    mean_abs: float = 0.0
    nonfinite: int = 0
    """Positions where a NaN or an infinity meets something else."""
    first: int | None = None
    worst: int | None = None
    rows: Array | None = None
    """For each sample, whether it differs."""


def distance(a: Array, b: Array) -> Array:
    """|a - b| in float64: 0 where both are NaN or the same infinity, and infinite where only one is."""
    with np.errstate(all="ignore"):
        if not is_float(a.dtype) and not is_float(b.dtype) and np.result_type(a, b).kind in "iu":
            # Exact for 64-bit integers too: the larger less the smaller always fits the unsigned type.
            return np.asarray(np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64), np.float64)
        if not is_float(a.dtype) and not is_float(b.dtype):  # int64 with uint64, which no NumPy type spans
            return (
                np.asarray(np.abs(a.astype(object) - b.astype(object)), np.float64)
                if a.dtype != bool
                else (a != b) * 1.0
            )
        a, b = a.astype(np.float64), b.astype(np.float64)
        gaps = np.abs(a - b)
    odd = np.isnan(gaps)
    if odd.any():
        gaps[odd] = np.where((a[odd] == b[odd]) | (np.isnan(a[odd]) & np.isnan(b[odd])), 0, np.inf)
    return np.asarray(gaps)


def compare(a: Tensor, b: Tensor, atol: float, rtol: float, samples: int = 1) -> Gap:
    """Values differ where |a - b| > atol + rtol * |b|."""
    gap = Gap()
    rows, start, total = np.zeros(samples, bool), 0, 0.0
    for one, other in zip(a.blocks(), b.blocks(), strict=True):
        if one.dtype != other.dtype or not np.array_equal(one.view(np.uint8), other.view(np.uint8)):
            gaps = distance(one, other)
            broken = np.isinf(gaps)
            with np.errstate(all="ignore"):
                allowed = atol + rtol * np.abs(other.astype(np.float64)) if rtol else atol
                where = np.flatnonzero((gaps > allowed) | broken)
                gaps[broken] = 0
                total += float(gaps.sum())
            gap.nonfinite += int(broken.sum())
            if gaps.max() > gap.max_abs:
                gap.max_abs, gap.worst = float(gaps.max()), start + int(gaps.argmax())
            if where.size:
                gap.differing += where.size
                gap.first = start + int(where[0]) if gap.first is None else gap.first
                rows[(start + where) // (a.size // samples)] = True
        start += one.size
    gap.mean_abs, gap.rows = total / max(a.size - gap.nonfinite, 1), rows
    return gap
