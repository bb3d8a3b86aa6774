"""One input image, and which names count as images."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from imgconv.codecs.base import ImageFile
from imgconv.codecs.images import open_image
from imgconv.codecs.suffixes import IMAGE_SUFFIXES
from imgconv.core.errors import ImageError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


class Member(NamedTuple):
    archive: str
    position: int
    """The index in a zip's directory, or the offset of the bytes in a tar."""
    size: int
    runs: tuple[tuple[int, int], ...] | None = None
    """For a sparse member of a tar: where each stored run belongs, and its length. The rest is zeros."""


class Source(NamedTuple):
    name: str
    base: str = ""
    """What goes before the name to give a path. All sources of a run share one string."""
    member: Member | None = None
    data: bytes | None = None
    """The file's bytes, where a worker cannot open the path itself."""
    mask: str | None = None
    problem: str | None = None
    """Why it cannot be converted, where that is known before it is opened."""
    rows: range | None = None
    """Where the previous output already holds its samples."""

    @property
    def path(self) -> str:
        return self.base + self.name

    @property
    def content(self) -> str | bytes:
        """Its bytes where they are at hand, else its path."""
        return self.base + self.name if self.data is None else self.data


def open_source(source: Source, admit: Callable[[int], None] | None = None) -> ImageFile:
    if source.problem:
        raise ImageError(source.problem)
    return open_image(source.content, admit)


def is_hidden(part: str) -> bool:
    return part[0] == "." or part == "__MACOSX"


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def is_image(file_name: str, ignored: Counter[str]) -> bool:
    """Whether the extension is an image's. Any other is counted."""
    _, dot, suffix = file_name.lower().rpartition(".")
    if dot and suffix in IMAGE_SUFFIXES:
        return True
    ignored[f".{suffix}" if dot else "(no extension)"] += 1
    return False
