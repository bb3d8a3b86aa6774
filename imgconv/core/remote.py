"""Files at URLs, through fsspec. No message shows a URL's credentials."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast
from urllib.parse import unquote

from imgconv.core import extras
from imgconv.core.errors import ImgconvError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+::)*[A-Za-z][A-Za-z0-9+.-]+://")  # one letter is a drive
_USER = re.compile(r"(?<=://)[^/\s]*@|(?<=://)[^/\s:@]+:(?![0-9]+/)[^\s@]*@")  # an AWS secret may hold a slash
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"=/]*=[^\s'\"]*")  # in a glob, ? is not followed by NAME=
_SHORTEST_SECRET = 6


def is_url(given: object) -> bool:
    return isinstance(given, Url) or (isinstance(given, str) and _SCHEME.match(given) is not None)


def shown(text: object) -> str:
    """A URL, or any text that holds some, without user, password or query."""
    return _QUERY.sub(r"\1", _USER.sub("", str(text)))


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    fsspec = extras.require("fsspec", "remote", shown(url))
    with errors("open", url):
        # Another machine may be writing there, so no listing is remembered.
        return cast(tuple[Any, str], fsspec.core.url_to_fs(url, use_listings_cache=False))


@contextmanager
def errors(action: str, url: "str | Url", error: type[ImgconvError] = ImgconvError) -> Iterator[None]:
    """Turn any failure of a backend into "cannot ACTION URL: cause"."""
    try:
        yield
    except (ImgconvError, MemoryError):
        raise
    except Exception as failure:  # each backend has exceptions of its own
        text = url.text if isinstance(url, Url) else url
        # A traceback would print the cause, which may quote the whole URL.
        raise error(f"cannot {action} {shown(text)}: {_cause(failure, text)}.") from None


def _cause(failure: Exception, url: str) -> str:
    if isinstance(failure, FileNotFoundError) and "bucket does not exist" not in str(failure):
        return "there is no such file"
    cause = shown(" ".join(str(failure).split())).rstrip(".") or type(failure).__name__
    hidden = [*_USER.findall(url), *(found[0][len(found[1]) :] for found in _QUERY.finditer(url))]
    for secret in re.split("[:@?&=]", ":".join(hidden)):
        if len(secret) >= _SHORTEST_SECRET:
            cause = cause.replace(secret, "***").replace(unquote(secret), "***")
    return cause


class Status(NamedTuple):
    st_size: int


@dataclass(frozen=True, repr=False)
class Url:
    """The part of `pathlib.Path` that outputs need, for a URL. Its failures are ImgconvErrors."""

    text: str

    def __str__(self) -> str:
        return shown(self.text)

    __repr__ = as_posix = __str__

    @property
    def _parts(self) -> tuple[str, str, str]:
        """The folder, the name and the query."""
        query = _QUERY.search(self.text)
        end = query.end(1) if query else len(self.text)
        folder, name = posixpath.split(self.text[:end].rstrip("/"))
        return folder, name, self.text[end:]

    @property
    def name(self) -> str:
        return self._parts[1]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Url":
        folder, _, query = self._parts
        return Url(f"{folder}//{query}" if folder.endswith(":") else folder + query)

    def __truediv__(self, name: str) -> "Url":
        query = self._parts[2]
        folder = self.text.removesuffix(query)
        return Url(f"{folder}{'' if folder.endswith('/') else '/'}{name}{query}")

    def with_name(self, name: str) -> "Url":
        return self.parent / name

    def with_suffix(self, suffix: str) -> "Url":
        return self.with_name(self.stem + suffix)

    def absolute(self) -> "Url":
        return self

    def _info(self) -> dict[str, Any]:
        system, path = file_system(self.text)
        with errors("read", self):
            try:
                return cast(dict[str, Any], system.info(path))
            except FileNotFoundError:
                return {}

    def exists(self) -> bool:
        return bool(self._info())

    def is_file(self) -> bool:
        return self._info().get("type") == "file"

    def is_dir(self) -> bool:
        return self._info().get("type") == "directory"

    def stat(self) -> Status:
        system, path = file_system(self.text)
        with errors("read", self):
            return Status(system.size(path))

    def version(self) -> str:
        """It changes when the file does."""
        return repr(self._info())

    def iterdir(self) -> Iterator["Url"]:
        system, path = file_system(self.text)
        with errors("list", self):
            names = system.ls(path, detail=False)
        return (self / posixpath.basename(name.rstrip("/")) for name in names)

    def read_bytes(self) -> bytes:
        system, path = file_system(self.text)
        with errors("read", self):
            return cast(bytes, system.cat_file(path))

    def read_ranges(self, starts: list[int], length: int) -> list[bytes]:
        """`length` bytes from each start. The requests overlap."""
        system, path = file_system(self.text)
        with errors("read", self):
            pieces = system.cat_ranges([path] * len(starts), starts, [start + length for start in starts])
            for piece in pieces:
                if isinstance(piece, Exception):
                    raise piece
        return cast(list[bytes], pieces)

    def write_bytes(self, data: bytes) -> None:
        system, path = file_system(self.text)
        with errors("upload", self):
            system.pipe_file(path, data)

    def unlink(self, missing_ok: bool = False) -> None:
        system, path = file_system(self.text)
        with errors("remove", self), suppress(*[FileNotFoundError] if missing_ok else []):
            system.rm_file(path)

    @contextmanager
    def open(self, mode: str = "rb") -> Iterator[IO[bytes]]:
        system, path = file_system(self.text)
        with errors("read", self), system.open(path, mode, block_size=1 << 20) as file:
            yield file


Location = Path | Url


def locate(given: "str | os.PathLike[str] | Url") -> Location:
    if isinstance(given, Url):
        return given
    return Url(str(given)) if is_url(given) else Path(given)
