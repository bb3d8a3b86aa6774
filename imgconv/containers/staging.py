"""All or nothing: files are written in a hidden folder, then renamed or uploaded to their places together."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from imgconv.containers.locks import folder_lock
from imgconv.containers.renames import Move, rename_all
from imgconv.containers.scratch import scratch_folder, sweep
from imgconv.containers.uploads import upload_all
from imgconv.core import signals
from imgconv.core.errors import ImgconvError, UsageError, byte_size, os_errors
from imgconv.core.remote import Location, Url, is_url, shown
from imgconv.core.text import PathLike

_LOCAL_URL = "file://"

Claim = Callable[[], Iterable[Location]]
"""Refuses to replace what is not an output's own, and gives the files that it no longer needs."""


class Staging:
    """Leaving the `with` block without `commit` removes every trace, the folders that it made included."""

    def __init__(self, protected: Iterable[PathLike] = (), fsync: bool = False, sweeps: bool = True) -> None:
        """The `protected` files are never replaced or removed. `sweeps` clears what killed runs left."""
        self.notes: list[str] = []
        self._protected, self._fsync, self._sweeps = protected, fsync, sweeps
        self._areas: dict[Path | None, Path] = {}
        self._files: list[Move] = []
        self._manifests: list[Move] = []
        self._kept: list[str] = []
        self._claims: list[Claim] = []
        self._markers: list[Url] = []
        self._made: list[Path] = []
        self._count = 0
        self._scratch = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with signals.held():
            self._scratch.close()
            for folder in reversed(self._made):
                with suppress(OSError):
                    folder.rmdir()

    def temporary(self, folder: Location | None) -> Path:
        """A new name on the same disk as `folder`. For a URL or None, it is in the system's temporary folder."""
        local = folder if isinstance(folder, Path) else None
        if local not in self._areas:
            parent = local or Path(tempfile.gettempdir())
            with signals.held(), os_errors("write in", parent):
                self._make(parent)
                if self._sweeps:
                    sweep(parent)
                self._areas[local] = self._scratch.enter_context(scratch_folder(parent))
        self._count += 1
        return self._areas[local] / str(self._count)

    def reserve(self, target: Location) -> tuple[Path, Location]:
        """A name to write a file under, and the place to give `place`: for a link, the file that it points to."""
        if isinstance(target, Path):
            target = Path(os.path.realpath(target)) if os.path.islink(target) else target
            _check_place(target)
        return self.temporary(target.parent), target

    @contextmanager
    def create(self, target: Location, last: bool = False) -> Iterator[BinaryIO]:
        """A file that becomes `target` on commit, after the others if `last`. Until then its name is `file.name`."""
        staged, real = self.reserve(target)
        with os_errors("write", target), open(staged, "w+b") as file:
            yield file
        self.place(staged, real, last)

    def place(self, staged: Path, target: Location, last: bool = False) -> None:
        (self._manifests if last else self._files).append(Move(str(staged), _text(target)))

    def keep(self, paths: Iterable[Location]) -> None:
        """Files of this run that are in place already, and that no staged file may replace."""
        self._kept += map(_text, paths)

    def protect(self, targets: Iterable[PathLike | Url]) -> None:
        protect(targets, self._protected)

    def claim(self, claim: Claim, marker: Location) -> None:
        """It is settled on commit, while no other run can change the folder. The `marker` stands during an upload."""
        self._claims.append(claim)
        self._markers += [marker] if isinstance(marker, Url) else []

    def staged(self, targets: Iterable[Location]) -> list[Path]:
        """Where these files are until the commit."""
        places = {_real(move.target): move.staged for move in self._files}
        return [Path(places[_real(_text(target))]) for target in targets]

    def require(self, folder: Location | None, size: int) -> None:
        area = self.temporary(folder).parent
        free = shutil.disk_usage(area).free
        if size > free:
            elsewhere = "another disk" if isinstance(folder, Path) else "another disk as TMPDIR"
            raise ImgconvError(
                f"the output needs {byte_size(size)}, but the disk of {area.parent} has {byte_size(free)} free. "
                f"Use a smaller --size or --dtype, or {elsewhere}."
            )

    def commit(self, stale: Iterable[Location] = ()) -> None:
        """Put the files in their places, the manifests last, then remove those that are no longer needed."""
        moves = [*self._files, *self._manifests]
        _refuse_twins([*dict.fromkeys(self._kept), *(move.target for move in moves)])
        self.protect(move.target for move in moves)
        local = [move for move in moves if not is_url(move.target)]
        for move in local:
            self._prepare(move)
        with ExitStack() as locks:
            folders = {_identity(folder): folder.resolve() for folder in self._areas if folder}  # two names may be one
            for folder in sorted(folders.values()):  # in one order, or two runs could wait for each other
                locks.enter_context(folder_lock(folder))
            unneeded = self._spared([*stale, *(path for claim in self._claims for path in claim())], local)
            if len(local) < len(moves):
                upload_all(_uploads(self._files), _uploads(self._manifests), self._markers)
            with signals.held():
                rename_all(local)
                made, self._made = self._made, []
                for path in unneeded:
                    with suppress(OSError, ImgconvError):
                        path.unlink()
        if self._fsync and sys.platform != "win32":  # Windows cannot open a folder, and journals its renames
            for name in {os.path.dirname(path) or "." for path in (*(move.target for move in local), *map(str, made))}:
                _flush(name, os.O_RDONLY)

    def _prepare(self, move: Move) -> None:
        target = Path(move.target)
        with os_errors("write", target):
            self._make(target.parent)
        _check_place(target)
        if self._fsync:
            _flush(move.staged, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        if sys.platform != "win32":
            with suppress(OSError):  # a file that is replaced keeps its permissions
                shutil.copymode(target, move.staged)

    def _spared(self, stale: list[Location], moves: list[Move]) -> list[Location]:
        """Without inputs and targets. By identity: on a disk that ignores case, a stale name may be a new file's."""
        if not stale:
            return []
        needed = {_identity(path) for path in (*(move.target for move in moves), *self._protected)}
        return [path for path in stale if _identity(_text(path)) not in needed]

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            if folder.parent != folder:
                self._make(folder.parent)
            if folder.exists() and not folder.is_dir():
                raise ImgconvError(f"cannot make the folder {folder}: a file has that name.")
            folder.mkdir(exist_ok=True)
            self._made.append(folder)


def protect(targets: Iterable[PathLike | Url], inputs: Iterable[PathLike]) -> None:
    """Refuse targets that are inputs, under whatever name."""
    existing = {identity: target for target in map(_text, targets) if (identity := _identity(target))}
    for path in inputs if existing else ():
        if (identity := _identity(path)) in existing:
            raise ImgconvError(f"{shown(existing[identity])} is also an input. Write the output somewhere else.")


def _text(path: PathLike | Url) -> str:
    return path.text if isinstance(path, Url) else os.fspath(path)


def _real(target: str) -> str:
    return target if is_url(target) else os.path.realpath(target)


def _uploads(moves: list[Move]) -> dict[Url, Path]:
    return {Url(move.target): Path(move.staged) for move in moves if is_url(move.target)}


def _refuse_twins(targets: list[str]) -> None:
    real = cache(_real)
    seen = set()
    for target in targets:
        folder, name = os.path.split(target)
        place = (real(folder), name if is_url(target) else os.path.normcase(name))
        if place in seen:
            raise UsageError(
                f"{shown(target)} would be written twice. The output, --depfile and --list need names of their own."
            )
        seen.add(place)


def _identity(path: PathLike) -> tuple[int, int] | str | None:
    if is_url(path) and not str(path).startswith(_LOCAL_URL):
        return shown(path)
    try:
        status = os.stat(os.fspath(path).removeprefix(_LOCAL_URL))
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None


def _check_place(target: Path) -> None:
    with os_errors("write", target):
        if target.exists() and not target.is_file():
            raise ImgconvError(f"cannot write {target}: it is {'a folder' if target.is_dir() else 'not a file'}.")


def _flush(path: str, flags: int) -> None:
    with os_errors("flush", path):
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
