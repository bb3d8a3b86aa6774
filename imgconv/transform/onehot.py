"""Class indices to one-hot numbers."""

from typing import Any

import numpy as np

from imgconv.core.page import Array

IGNORED = -1


def one_hot(indices: Array, count: int, dtype: np.dtype[Any], smoothing: float = 0.0) -> Array:
    """A new last axis of `count` classes for a list of label sets: `indices` is ... x labels per item.

    IGNORED fills the unused places of a set. An item with no label at all is a row of zeros.
    """
    sets = indices.reshape(-1, indices.shape[-1])
    rows, places = np.nonzero(sets != IGNORED)
    out = np.zeros((len(sets), count), dtype)
    if smoothing:
        out[(sets != IGNORED).any(axis=1)] = smoothing / count
    out[rows, sets[rows, places]] = 1 - smoothing + smoothing / count
    return out.reshape(*indices.shape[:-1], count)
