"""The sources of a run, in their order, and what was seen on the way to them."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from imgconv.core import remote
from imgconv.core.errors import ImgconvError, UsageError, counted, listed
from imgconv.core.text import PathLike
from imgconv.sources.options import SourceOptions
from imgconv.sources.source import Source

if TYPE_CHECKING:
    from imgconv.sources.cells import Annotations

Stream = Callable[[], Iterator[Source]]
"""An archive whose names are only known as it is read."""
Step = Callable[[Source], Source | None]


class NeedsListing(ImgconvError):
    """A streamed archive has replaced a member that was already given out. Start again without `stream`."""


@dataclass
class Listing:
    options: SourceOptions = field(default_factory=SourceOptions)
    base: str = ""
    """The folder that names are relative to."""
    entries: list[Source | Stream] = field(default_factory=list)
    complete: bool = True
    """Whether every name is known before the first image is read."""
    annotations: "Annotations | None" = None
    """The table, array or files that the sources' cells come from."""
    ignored: Counter[str] = field(default_factory=Counter)
    folders: list[str] = field(default_factory=list)
    """Every folder that was looked into."""
    walked: list[str] = field(default_factory=list)
    """Those of them that could be classes, named as sources are."""
    split_depth: int | None = None
    """Where folders name the splits: how many lie above them."""
    containers: list[str] = field(default_factory=list)
    """The archives, tables and lists that were read."""
    sidecars: dict[str, bytes] = field(default_factory=dict)
    """The members of archives that `--labels .EXT` asks for, by name."""
    remarks: list[str] = field(default_factory=list)
    _steps: list[Step] = field(default_factory=list)

    def __iter__(self) -> Iterator[Source]:
        for entry in self.entries:
            if isinstance(entry, Source):
                yield entry
            else:
                sources = entry()
                for step in self._steps:
                    sources = filter(None, map(step, sources))
                yield from sources

    def apply(self, step: Step) -> None:
        """Change or drop each source: now, or for a stream as it arrives."""
        self.entries = list(filter(None, (step(e) if isinstance(e, Source) else e for e in self.entries)))
        self._steps.append(step)

    def files(self) -> Iterator[str]:
        """Every file on disk that the sources and their cells come from."""
        yield from (path for path in self.containers if path != "-" and not remote.is_url(path))
        for entry in self.entries:
            if isinstance(entry, Source) and entry.member is None and entry.data is None:
                if entry.file is None:
                    yield entry.base + entry.name
                elif not entry.is_remote:
                    yield entry.file

    def remark(self, note: str) -> None:
        """Once, however many of a dataset's files give rise to it."""
        if note not in self.remarks:
            self.remarks.append(note)

    def unignore(self, paths: Iterable[str]) -> None:
        """For files that are read after all, as annotations: those in the listed folders were counted as ignored."""
        folders = set(map(os.path.abspath, self.folders))
        inside = (path for path in paths if os.path.dirname(os.path.abspath(path)) in folders)
        self.ignored -= Counter(os.path.splitext(path)[1].lower() for path in inside)

    def subfolders(self) -> list[str]:
        """The names of the folders that could be classes, empty ones too."""
        level = 0 if self.split_depth is None else self.split_depth + 1
        return [name.rpartition("/")[2] for name in self.walked if name and name.count("/") == level]

    def group(self, source: Source) -> str:
        """Its cell of `--group-column`."""
        if source.cells is None or not source.cells.group:
            where = source.cells.where if source.cells else source.path
            raise ImgconvError(f"{where}: {self.options.group_column} is empty, so its group is not known.")
        return source.cells.group

    def notes(self) -> list[str]:
        """Whole once every source has been seen."""
        kinds = [f"{count:,} {suffix}" for suffix, count in sorted(self.ignored.items(), key=_commonest)]
        ignored = [f"ignored {counted(self.ignored.total(), 'other file')}: {listed(kinds, 8)}"] if kinds else []
        return [*ignored, *self.remarks, *(self.annotations.notes() if self.annotations else ())]

    def nothing_found(self, inputs: Iterable[PathLike]) -> ImgconvError:
        where = remote.shown(listed([os.fspath(given) for given in inputs] or self.containers))
        return ImgconvError("; ".join([f"found no images in {where}", *self.notes()]) + ".")


def _commonest(entry: tuple[str, int]) -> tuple[int, str]:
    return -entry[1], entry[0]


def as_paths(inputs: PathLike | Iterable[PathLike]) -> list[str]:
    try:
        paths = [os.fspath(inputs)] if isinstance(inputs, str | os.PathLike) else [os.fspath(path) for path in inputs]
    except TypeError:
        paths = None
    if paths is None or not all(isinstance(path, str) for path in paths):
        raise UsageError("inputs must be a path, or a list of paths. For images in memory, use imgconv.load.")
    return paths
