"""The members of a zip archive, mapped where they are stored plainly."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from imgconv.containers.storage import File, Unpacked
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_LOCAL_HEADER = 30
_SMALL = 1 << 20


class Zip:
    def __init__(self, file: File, kind: str) -> None:
        """`kind` names the format in messages."""
        self.file, self.kind = file, kind
        with self._checked():
            self.archive = zipfile.ZipFile(file.open())
        self.members = {member.filename: member for member in self.archive.infolist()}
        self._whole = lru_cache(maxsize=4)(self._unpack)

    def member(self, name: str) -> File:
        member = self.members[name]
        with self._checked():
            if member.compress_type == zipfile.ZIP_STORED and not member.flag_bits & 1:
                return self.file.part(self._start(member), member.file_size)
            if member.file_size > _SMALL:
                return File(self.file.origin, member.file_size, Unpacked(self.archive.open(member), self.file.origin))
        # A temporary file for each of a thousand small members would use up the process's descriptors.
        return File(self.file.origin, member.file_size, lambda at, length: self._whole(name)[at : at + length])

    def _start(self, member: zipfile.ZipInfo) -> int:
        if not 0 <= member.header_offset <= self.file.size - _LOCAL_HEADER:
            raise ValueError("a member lies outside it")
        name_and_extra: int = sum(struct.unpack("<HH", self.file.read(member.header_offset + 26, 4)))
        start = member.header_offset + _LOCAL_HEADER + name_and_extra
        if start + member.file_size > self.file.size:
            raise ValueError("a member runs past its end")
        return start

    def _unpack(self, name: str) -> Array:
        size = self.members[name].file_size
        with self._checked(), self.archive.open(name) as stream:
            return np.frombuffer(stream.read(size), np.uint8, size)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except ImgconvError:
            raise
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise ImgconvError(f"{self.file.origin} cannot be unpacked ({error}).") from error
        except Exception as error:  # each decompressor has errors of its own
            raise ImgconvError(
                f"{self.file.origin} is a damaged {self.kind} ({error}). Is it fully written?"
            ) from error
