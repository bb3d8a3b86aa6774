"""From what the user typed to named sources in a fixed order."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from imgconv.core.errors import ImgconvError, UsageError, counted, listed, os_errors
from imgconv.core.text import PathLike, read_paths
from imgconv.sources import archives
from imgconv.sources.folders import Walk, split_glob
from imgconv.sources.source import Source, is_archive


class _Stream(NamedTuple):
    """A compressed tar, whose names are only known as it is read."""

    path: str
    lead: str


class _Input(NamedTuple):
    kind: str
    path: str
    pattern: tuple[str, ...] = ()


@dataclass
class Listing:
    base: str = ""
    entries: list[Source | _Stream] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    folders: list[str] = field(default_factory=list)
    """Every folder that was looked into."""
    containers: list[str] = field(default_factory=list)
    """The archives and lists that were read."""
    complete: bool = True
    """Whether every name is known before the first image is read."""

    def __iter__(self) -> Iterator[Source]:
        for entry in self.entries:
            if isinstance(entry, Source):
                yield entry
            else:
                yield from archives.members(entry.path, entry.lead, self.base, self.ignored, with_data=True)

    def files(self) -> Iterator[str]:
        """Every file on disk that the sources come from."""
        yield from self.containers
        for entry in self.entries:
            if isinstance(entry, Source) and entry.member is None and entry.data is None:
                yield entry.path

    def subfolders(self) -> list[str]:
        """The folders directly below the common parent, empty ones too."""
        parent = os.path.abspath(self.base)
        return [name for above, name in map(os.path.split, map(os.path.abspath, self.folders)) if above == parent]

    def ignored_note(self) -> list[str]:
        kinds = [f"{count:,} {suffix}" for suffix, count in sorted(self.ignored.items(), key=_commonest)]
        return [f"ignored {counted(self.ignored.total(), 'other file')}: {listed(kinds, 8)}"] if kinds else []

    def nothing_found(self, inputs: Iterable[PathLike]) -> ImgconvError:
        where = listed([os.fspath(given) for given in inputs] or self.containers)
        return ImgconvError("; ".join([f"found no images in {where}", *self.ignored_note()]) + ".")


def _commonest(entry: tuple[str, int]) -> tuple[int, str]:
    return -entry[1], entry[0]


def as_paths(inputs: PathLike | Iterable[PathLike]) -> list[str]:
    try:
        return [os.fspath(inputs)] if isinstance(inputs, str | os.PathLike) else [os.fspath(path) for path in inputs]
    except TypeError:
        raise UsageError("inputs must be a path, or a list of paths.") from None


def find_sources(inputs: list[str], files_from: PathLike | None = None, stream: bool = False) -> Listing:
    """With `stream`, a compressed tar is left to be read once, as its sources are asked for."""
    if not inputs and files_from is None:
        raise UsageError("no input. Name a file, folder, glob or archive, or use --files-from.")
    if [*inputs, files_from].count("-") > 1:
        raise UsageError("stdin (-) can be read only once.")
    listing = Listing()
    found = [_classify(given) for given in inputs]
    if files_from is not None:
        found += [_classify(given, listed=True) for given in read_paths(files_from)]
        listing.containers += [] if files_from == "-" else [os.fspath(files_from)]
    parent = _common_parent([entry for entry in found if entry.kind != "stdin"])
    if parent:
        typed_whole = any(os.path.isabs(entry.path) for entry in found)
        shown = PurePath(parent if typed_whole else os.path.relpath(parent)).as_posix()
        listing.base = "" if shown == "." else shown.rstrip("/") + "/"
    for entry in found:
        if entry.kind == "stdin":
            listing.entries.append(Source("stdin", data=sys.stdin.buffer.read()))
            continue
        name = _absolute(entry.path)[len(parent) :].lstrip(os.sep).replace(os.sep, "/")
        lead = name + "/" if name else ""
        if entry.kind == "folder":
            for inner in Walk(listing.ignored, listing.folders, entry.pattern).names(entry.path):
                if entry.pattern and is_archive(inner):
                    _add_archive(listing, os.path.join(entry.path, inner), f"{lead}{inner}/", stream)
                else:
                    listing.entries.append(Source(lead + inner, listing.base))
        elif entry.kind == "archive":
            _add_archive(listing, entry.path, lead, stream)
        elif entry.kind == "pipe":
            with os_errors("read", entry.path):
                listing.entries.append(Source(name, listing.base, data=Path(entry.path).read_bytes()))
        else:
            listing.entries.append(Source(name, listing.base))
    return listing


def _add_archive(listing: Listing, path: str, lead: str, stream: bool) -> None:
    listing.containers.append(path)
    if stream and archives.is_compressed_tar(path):
        listing.entries.append(_Stream(path, lead))
        listing.complete = False
    else:
        listing.entries += archives.members(path, lead, listing.base, listing.ignored, with_data=False)


def _classify(given: str, listed: bool = False) -> _Input:
    if given == "-" and not listed:
        return _Input("stdin", given)
    if os.path.isfile(given):
        return _Input("archive" if is_archive(given) else "file", given)
    if os.path.isdir(given):
        return _Input("folder", given)
    if os.path.exists(given) and PurePath(given).name and Path(given).is_fifo():
        return _Input("pipe", given)
    if listed:  # one bad line fails as that image, so it can be skipped
        return _Input("file", given)
    glob = split_glob(given)
    if glob and os.path.isdir(glob[0]):
        return _Input("folder", *glob)
    raise ImgconvError(f"{given}: {'not a regular file' if os.path.exists(given) else 'no such file or folder'}.")


def _absolute(path: str) -> str:
    if ".." in path:  # after a link, `..` is not the folder that the text suggests
        above, dots, below = path.replace(os.sep, "/").rpartition("../")
        if dots and above[-1:] in ("", "/"):
            path = os.path.join(os.path.realpath(above + ".."), below)
    return os.path.abspath(path)


def _common_parent(inputs: list[_Input]) -> str:
    """Names are relative to this. A folder or archive is its own parent, and a file's is its folder."""
    roots = {
        _absolute(path) if kind in ("folder", "archive") else os.path.dirname(_absolute(path))
        for kind, path, _ in inputs
    }
    try:
        return os.path.commonpath(list(roots)) if roots else ""
    except ValueError:
        raise ImgconvError("the inputs are on different drives, so they have no common folder.") from None
