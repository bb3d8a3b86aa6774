"""What every archive holds: named files and links, which become the files that unpacking it would leave."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from imgconv.core import remote
from imgconv.core.errors import ImgconvError
from imgconv.sources.source import Member

_MOST_HOPS = 40  # as in Linux


class Entry(NamedTuple):
    name: str
    member: Member | None = None
    link: str | None = None
    """The name that it leads to, from the top of the archive."""
    hard: bool = False
    doubtful_name: bool = False
    """Whether the encoding of its name is a guess."""


def plain_name(name: str) -> str:
    """A member's name with nothing that could lead out of a folder."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def link_target(name: str, target: str) -> str:
    """Where a symbolic link leads. One that leaves the archive keeps its `/` or `..`, and so matches nothing."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))


def unpacked(entries: Iterable[Entry]) -> tuple[dict[str, Member | None], list[str]]:
    """Each file's member, or None for a broken link; and the names that were repeated, whose last copy counts."""
    final: dict[str, Entry] = {}
    repeated = []
    for entry in entries:
        if entry.hard and entry.link in final:  # it keeps the content that its target has at this point
            entry = final[entry.link]._replace(name=entry.name)
        if entry.name in final:
            repeated.append(entry.name)
        final[entry.name] = entry
    if all(entry.member for entry in final.values()):
        return {name: entry.member for name, entry in final.items()}, repeated
    tree = _Tree(final)
    return {inner: member for name in final for inner, member in tree.files(name)}, repeated


class _Tree:
    def __init__(self, entries: dict[str, Entry]) -> None:
        self.entries = entries
        self.inside: dict[str, list[str]] = {}
        for name in entries:
            folder = name
            while folder := posixpath.dirname(folder):
                self.inside.setdefault(folder, []).append(name)

    def files(self, name: str) -> Iterator[tuple[str, Member | None]]:
        """The file of this name or, for a link to a folder, that folder's files under this name."""
        target = self._resolved(name)
        if target not in self.inside:
            yield name, self._member(target)
        elif not name.startswith(f"{target}/"):  # else it is a loop
            for inner in self.inside[target]:
                yield name + inner[len(target) :], self._member(self._resolved(inner))

    def _member(self, name: str) -> Member | None:
        return self.entries[name].member if name in self.entries else None

    def _resolved(self, name: str) -> str:
        for _ in range(_MOST_HOPS):
            head = name
            while head and head not in self.entries:
                head = head.rpartition("/")[0]
            if not head or (link := self.entries[head].link) is None:
                break
            name = link + name[len(head) :]
        return name


@contextmanager
def damage(path: str) -> Iterator[None]:
    try:
        yield
    except (ImgconvError, MemoryError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        if remote.is_url(path):
            with remote.errors("read the archive", path):
                raise
        advice = "" if isinstance(error, PermissionError) else " Is it fully downloaded?"
        raise ImgconvError(f"the archive {path} cannot be read ({error}).{advice}") from error
