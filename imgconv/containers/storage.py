"""Where a tensor's bytes are, and how its values are laid out in them.

Each read maps only the piece asked for and unmaps it afterwards, so a pass over a file takes flat memory.
"""

import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from imgconv.containers.tensor import Flat, joined
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.page import Array

Bytes = Callable[[int, int], Array]
"""An offset and a length -> that many uint8."""

_SLAB = 1 << 24


def _mapped(file: IO[bytes], offset: int, length: int) -> Array:
    if not length:
        return np.empty(0, np.uint8)
    lead = offset % mmap.ALLOCATIONGRANULARITY
    window = mmap.mmap(file.fileno(), lead + length, access=mmap.ACCESS_READ, offset=offset - lead)
    return np.frombuffer(window, np.uint8, length, lead)


def file_bytes(path: Path, start: int = 0) -> Bytes:
    def read(offset: int, length: int) -> Array:
        with os_errors("read", path), open(path, "rb", buffering=0) as file:
            try:
                return _mapped(file, start + offset, length)
            except ValueError:
                raise ImgconvError(f"{path} is shorter than it was a moment ago.") from None

    return read


class Unpacked:
    """A stream that cannot seek, copied to a temporary file as far as it has been asked for."""

    def __init__(self, stream: IO[bytes], origin: str) -> None:
        self.stream, self.origin = stream, origin
        self.lock = threading.Lock()
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self.file.close)

    def drain(self) -> int:
        with os_errors("read", self.origin):
            shutil.copyfileobj(self.stream, self.file)
            self.file.flush()
        return self.file.tell()

    def __call__(self, offset: int, length: int) -> Array:
        with self.lock:
            try:
                while self.file.tell() < offset + length:
                    if not self.file.write(self.stream.read(1 << 20)):
                        raise EOFError("it ends too early")
                self.file.flush()
            except Exception as error:  # each decompressor has errors of its own
                raise ImgconvError(f"{self.origin} cannot be unpacked ({error}).") from error
            return _mapped(self.file, offset, length)


def _native(values: Array, dtype: np.dtype[Any], swap: bool) -> Array:
    values = values.view(dtype)
    if dtype.kind == "b":  # any byte but 0 is true
        return np.asarray(values.view(np.uint8) != 0)
    return values.view(f"u{dtype.itemsize}").byteswap().view(dtype) if swap else values


def c_order(data: Bytes, offset: int, dtype: np.dtype[Any], swap: bool = False) -> Flat:
    size = dtype.itemsize
    return lambda start, stop: _native(data(offset + start * size, (stop - start) * size), dtype, swap)


def padded_rows(data: Bytes, offset: int, dtype: np.dtype[Any], swap: bool, length: int, stride: int) -> Flat:
    """Rows of `length` values that start `stride` bytes apart. The last row's padding is never read."""
    used = length * dtype.itemsize

    def flat(start: int, stop: int) -> Array:
        first, end = start // length, max(-(-stop // length), start // length + 1)
        span = data(offset + first * stride, (end - first - 1) * stride + used)
        rows = np.lib.stride_tricks.as_strided(span, (end - first, used), (stride, 1)).copy()
        return _native(rows.reshape(-1), dtype, swap)[start - first * length : stop - first * length]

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
