"""How a tensor's values are laid out in its bytes. Each function gives them back in C order."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from imgconv.containers.storage import Bytes
from imgconv.containers.tensor import Flat, joined
from imgconv.core.page import Array

_SLAB = 1 << 24


def in_native_order(values: Array, dtype: np.dtype[Any], swap: bool) -> Array:
    values = values.view(dtype)
    if dtype.kind == "b":  # any byte but 0 is true
        return np.asarray(values.view(np.uint8) != 0)
    return values.view(f"u{dtype.itemsize}").byteswap().view(dtype) if swap else values


def c_order(data: Bytes, offset: int, dtype: np.dtype[Any], swap: bool = False) -> Flat:
    size = dtype.itemsize
    return lambda start, stop: in_native_order(data(offset + start * size, (stop - start) * size), dtype, swap)


def padded_rows(data: Bytes, offset: int, dtype: np.dtype[Any], swap: bool, length: int, stride: int) -> Flat:
    """Rows of `length` values that start `stride` bytes apart. The last row's padding is never read."""
    used = length * dtype.itemsize

    def flat(start: int, stop: int) -> Array:
        first, end = start // length, max(-(-stop // length), start // length + 1)
        span = data(offset + first * stride, (end - first - 1) * stride + used)
        rows = np.lib.stride_tricks.as_strided(span, (end - first, used), (stride, 1)).copy()
        return in_native_order(rows.reshape(-1), dtype, swap)[start - first * length : stop - first * length]

    return flat


def fortran_order(stored: Flat, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Flat:
    """A row's values are spread over the whole file, so one sweep gathers a batch of rows."""
    shape = tuple(length for length in shape if length != 1)
    if len(shape) < 2 or 0 in shape:
        return stored
    count, length = shape[0], math.prod(shape[1:])
    batch = max(1, _SLAB // (length * dtype.itemsize))
    sweep = max(1, _SLAB // (count * dtype.itemsize))

    @lru_cache(maxsize=2)
    def gather(index: int) -> Array:
        rows = slice(index * batch, min((index + 1) * batch, count))
        out = np.empty((length, rows.stop - rows.start), dtype)
        for at in range(0, length, sweep):
            end = min(at + sweep, length)
            out[at:end] = stored(at * count, end * count).reshape(-1, count)[:, rows]
        return out.reshape(*shape[:0:-1], -1).T.reshape(-1)

    sizes = [min(batch, count - first) * length for first in range(0, count, batch)]
    return joined(sizes, lambda index, start, stop: gather(index)[start:stop], dtype)
