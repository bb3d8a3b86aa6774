"""One input image: its name, where its bytes are, and its row of a table."""

import hashlib
import os
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from imgconv.codecs.base import ImageFile
from imgconv.codecs.images import open_image
from imgconv.core import remote
from imgconv.core.errors import ImageError

if TYPE_CHECKING:
    from imgconv.sources.cells import Cells

Admit = Callable[[int], None]


class Member(NamedTuple):
    """An image's place in a file that holds many: an archive, a table or a tensor."""

    archive: str
    reader: "type[Reader]"
    position: int
    """Members lie in the file in the order of these numbers."""
    size: int = 0
    part: Hashable = None
    """Which column or array of the file."""
    runs: tuple[tuple[int, int], ...] | None = None
    """For a sparse member of a tar: where each stored run belongs, and its length. The rest is zeros."""


class Reader:
    """An open file that holds many images. Each kind of input that has members has one."""

    one_way = False
    """Whether going back costs far more than going on, as in a compressed stream."""

    def __init__(self, archive: str, part: Hashable = None) -> None:
        self.archive = archive

    def read(self, member: Member) -> bytes:
        """An ImageError fails this member alone."""
        raise NotImplementedError

    @staticmethod
    def image(data: bytes) -> ImageFile:
        """The image in what `read` gave."""
        return open_image(data)

    def close(self) -> None:
        pass


class Source(NamedTuple):
    name: str
    base: str = ""
    """What goes before the name to give a path. All sources of a run share one string."""
    member: Member | None = None
    data: bytes | None = None
    """Its bytes, where they have been read."""
    problem: str | None = None
    """Why it cannot be converted, where that is known before it is opened."""
    file: str | None = None
    """Its path or URL, where that is not the base and the name."""
    cells: "Cells | None" = None
    """What a table, an array or a file beside it says about it."""
    split: str | None = None

    @property
    def location(self) -> str:
        """The path or URL to read. A URL may hold credentials, so messages use `path`."""
        return self.file or self.base + self.name

    @property
    def path(self) -> str:
        location = self.location
        return remote.shown(location) if "://" in location else location

    @property
    def is_remote(self) -> bool:
        """Whether it is a file of its own at a URL."""
        return self.file is not None and self.member is None and remote.is_url(self.file)

    @property
    def is_row(self) -> bool:
        """Whether it lies inside a table or a tensor, and so has a name but no path."""
        return bool(self.member and self.member.part)

    @property
    def home(self) -> str:
        """The file or folder that a worker on another machine must be able to see."""
        return self.member.archive if self.member else self.file or self.base or os.curdir

    @property
    def size(self) -> int:
        """In bytes. It is 0 where that cannot be known without reading it."""
        if self.data is not None:
            return len(self.data)
        if self.member:
            return self.member.size
        with suppress(OSError, ValueError):
            return os.stat(self.location).st_size
        return 0

    def open(self, admit: Admit | None = None) -> ImageFile:
        if self.problem:
            raise ImageError(self.problem)
        if self.data is not None:
            return self.member.reader.image(self.data) if self.member else open_image(self.data)
        if self.member or self.is_remote:
            return self.pinned().open()
        return open_image(self.file or self.base + self.name, admit)

    def pinned(self) -> "Source":
        """With its bytes in memory, or else a problem, so that what is hashed is what is decoded."""
        if self.data is not None or self.problem:
            return self
        try:
            return self._replace(data=self._read())
        except ImageError as error:
            return self._replace(problem=str(error))

    def _read(self) -> bytes:
        if self.member:
            with closing(self.member.reader(self.member.archive, self.member.part)) as reader:
                return reader.read(self.member)
        try:
            if not self.is_remote:
                with open(self.location, "rb", buffering=0) as file:
                    return file.read()
        except OSError as error:
            raise ImageError(f"it cannot be read ({error.strerror or error}).") from error
        system, path = remote.file_system(self.location)
        # A missing object is a bad image. Any other failure ends the run, lest an outage be skipped.
        with remote.errors("read", self.location):
            try:
                return bytes(system.cat_file(path))
            except FileNotFoundError:
                raise ImageError("it cannot be read (there is no such file).") from None

    def digest(self) -> str:
        """Its size and the hash of its content. Times play no part."""
        source = self.pinned() if self.member or self.is_remote else self
        if source.problem:
            return "0:refused"
        if source.data is not None:
            return f"{len(source.data)}:{hashlib.sha256(source.data).hexdigest()[:32]}"
        try:
            with open(source.location, "rb", buffering=0) as file:
                digest, size = hashlib.sha256(), 0
                while block := file.read(1 << 16):
                    digest.update(block)
                    size += len(block)
        except OSError:
            return "0:refused"
        return f"{size}:{digest.hexdigest()[:32]}"

    def absolute(self) -> "Source":
        """For a process whose working folder is another."""
        member = self.member and self.member._replace(archive=_absolute(self.member.archive))
        base = self.base if os.path.isabs(self.name) else _absolute(self.base)
        return self._replace(base=base, file=self.file and _absolute(self.file), member=member)

    def bare(self) -> "Source":
        """Without its row, which a worker does not need."""
        return self._replace(cells=None) if self.cells else self


def _absolute(path: str) -> str:
    return path if remote.is_url(path) else os.path.join(os.getcwd(), path)
