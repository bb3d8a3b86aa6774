"""Images inside a zip, which are in natural order."""

import stat
import struct
import zipfile
import zlib
from collections.abc import Hashable, Iterator

from imgconv.core import remote
from imgconv.core.errors import ImageError
from imgconv.core.order import path_key
from imgconv.sources.entries import Entry, damage, link_target, plain_name
from imgconv.sources.source import Member, Reader
from imgconv.sources.streams import open_binary

_UTF8_FLAG, _UNICODE_PATH = 0x800, 0x7075  # APPNOTE 4.4.4 and 4.6.9
_LONGEST_LINK = 4096


class ZipReader(Reader):
    def __init__(self, archive: str, part: Hashable = None) -> None:
        self.archive, self.one_way = archive, remote.is_url(archive)
        self._file = open_binary(archive)
        try:
            with damage(archive):
                self._zip = zipfile.ZipFile(self._file)
        except BaseException:
            self._file.close()
            raise

    def entries(self) -> Iterator[Entry]:
        found = [self._entry(index, info) for index, info in enumerate(self._zip.infolist())]
        return iter(sorted(filter(None, found), key=lambda entry: path_key(entry.name)))

    def _entry(self, index: int, info: zipfile.ZipInfo) -> Entry | None:
        name, doubtful = _name(info)
        if name.endswith(("/", "\\")):
            return None
        name = plain_name(name)
        if stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
            with damage(self.archive):
                return Entry(name, link=link_target(name, self._zip.read(info).decode(errors="replace")))
        return Entry(name, Member(self.archive, ZipReader, index, info.file_size), doubtful_name=doubtful)

    def read(self, member: Member) -> bytes:
        with damage(self.archive):
            try:
                return self._zip.read(self._zip.infolist()[member.position])
            except Exception as error:  # each decompressor has errors of its own
                if self.one_way and not isinstance(error, zipfile.BadZipFile | zlib.error | RuntimeError):
                    raise  # the connection's fault, which must not be skipped
                cause = "it needs a password" if "password" in str(error) else error
                raise ImageError(f"it cannot be unpacked ({cause}).") from error

    def close(self) -> None:
        self._file.close()


READER = ZipReader


def is_stream(path: str) -> bool:
    return False  # it has a directory


def _name(info: zipfile.ZipInfo) -> tuple[str, bool]:
    """The name, and whether its encoding is a guess. Info-ZIP and macOS write UTF-8 without setting its flag."""
    if info.flag_bits & _UTF8_FLAG or info.orig_filename.isascii():
        return info.filename, False
    stored, extra = info.orig_filename.encode("cp437"), info.extra
    while len(extra) >= 4:
        tag, size = struct.unpack_from("<HH", extra)
        if tag == _UNICODE_PATH and extra[4:9] == struct.pack("<BL", 1, zlib.crc32(stored)):
            return extra[9 : 4 + size].decode(errors="replace"), False
        extra = extra[4 + size :]
    try:
        return stored.decode(), False
    except UnicodeDecodeError:
        return info.filename, True
