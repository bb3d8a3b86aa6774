"""Where a tensor's bytes are.

Each read maps only the piece asked for and unmaps it afterwards, so a pass over a file takes flat memory.
"""

import io
import math
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.page import Array
from imgconv.core.remote import Location, Url

Bytes = Callable[[int, int], Array]
"""An offset and a length -> that many uint8."""

_HEAD = 1 << 16
_FETCH = 1 << 18


def _mapped(file: IO[bytes], offset: int, length: int) -> Array:
    if not length:
        return np.empty(0, np.uint8)
    lead = offset % mmap.ALLOCATIONGRANULARITY
    window = mmap.mmap(file.fileno(), lead + length, access=mmap.ACCESS_READ, offset=offset - lead)
    return np.frombuffer(window, np.uint8, length, lead)


def _on_disk(path: Path, first: os.stat_result) -> Bytes:
    def read(offset: int, length: int) -> Array:
        with os_errors("read", path), open(path, "rb", buffering=0) as file:
            now = os.fstat(file.fileno())
            if now.st_ino != first.st_ino or now.st_size < first.st_size:
                raise _replaced(path)
            return _mapped(file, offset, length)

    return read


def _fetched(url: Url, size: int) -> Bytes:
    whole = b""

    @lru_cache(maxsize=2)
    def fetch(start: int, stop: int) -> Array:
        nonlocal whole
        data = whole or url.read_ranges([start], stop - start)[0]
        if len(data) == size:  # a server that ignores ranges, as Python's own does, sends it all
            whole = data
            return np.frombuffer(data, np.uint8)[start:stop]
        if len(data) != stop - start:
            raise _replaced(url)
        return np.frombuffer(data, np.uint8)

    def read(offset: int, length: int) -> Array:
        """In whole blocks, so that small neighbouring reads share a request."""
        if not length:
            return np.empty(0, np.uint8)
        lead, end = offset % _FETCH, offset + length
        return fetch(offset - lead, min(end + -end % _FETCH, size))[lead : lead + length]

    return read


def _replaced(path: Location) -> ImgconvError:
    return ImgconvError(f"{path} has been replaced since it was opened. Open it again.")


@dataclass(frozen=True)
class File:
    """A file, a pipe's contents or an archive's member. It keeps nothing open, so the file can be replaced."""

    origin: str
    """Its path, or another name for messages."""
    size: int
    data: Bytes

    @classmethod
    def at(cls, path: Location) -> "File":
        if isinstance(path, Url):
            size = path.stat().st_size
            return cls(str(path), size, _fetched(path, size))
        with os_errors("read", path):
            status = path.stat()
        return cls(str(path), status.st_size, _on_disk(path, status))

    @classmethod
    def of_stream(cls, stream: IO[bytes], origin: str) -> "File":
        copy = Unpacked(stream, origin)
        return cls(origin, copy.fill(), copy)

    @property
    def stem(self) -> str:
        return Path(self.origin).stem

    @cached_property
    def head(self) -> bytes:
        return self.read(0, _HEAD)

    @cached_property
    def tail(self) -> bytes:
        return self.read(max(self.size - _HEAD, 0), _HEAD)

    def read(self, offset: int, length: int) -> bytes:
        """Fewer bytes where the file ends first."""
        return self.data(offset, max(min(length, self.size - offset), 0)).tobytes()

    def part(self, start: int, size: int) -> "File":
        return File(self.origin, size, lambda offset, length: self.data(start + offset, length))

    def open(self) -> IO[bytes]:
        """A stream with a position of its own."""
        return _Reader(self)


class _Cursor(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self.file, self.position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.file.size)[whence]
        if position < 0:
            raise OSError("it points to before its own start")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self.file.read(self.position, len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class _Reader(io.BufferedReader):
    def __init__(self, file: File) -> None:
        super().__init__(_Cursor(file), _HEAD)
        self.size = file.size

    def read(self, size: int | None = -1) -> bytes:
        """A length from a damaged header takes no more memory than the file has bytes."""
        return super().read(size and min(size, self.size))


class Unpacked:
    """A stream that cannot seek, copied to a temporary file as far as it has been asked for."""

    def __init__(self, stream: IO[bytes], origin: str) -> None:
        self.stream, self.origin, self.copied = stream, origin, 0
        self.lock = threading.Lock()

    @cached_property
    def copy(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, file.close)
        return file

    def fill(self, size: float = math.inf) -> int:
        """Copy until there are `size` bytes or the stream ends, and say how many there are."""
        try:
            while self.copied < size and (piece := self.stream.read(1 << 20)):
                self.copy.seek(self.copied)  # on Windows, mmap moves the position
                self.copied += self.copy.write(piece)
                self.copy.flush()
        except Exception as error:  # each decompressor has errors of its own
            raise ImgconvError(f"cannot read {self.origin} to its end ({error}).") from error
        return self.copied

    def __call__(self, offset: int, length: int) -> Array:
        with self.lock:
            if self.fill(offset + length) < offset + length:
                raise ImgconvError(f"{self.origin} cannot be unpacked (it ends too early).")
            return _mapped(self.copy, offset, length)
