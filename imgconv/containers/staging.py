"""All or nothing: files are written in a hidden folder beside their place, then renamed into it."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from imgconv.containers.scratch import scratch_folder, sweep
from imgconv.core import signals
from imgconv.core.errors import ImgconvError, byte_size, os_errors


class Staging:
    """Leaving the `with` block without `commit` removes every trace, the folders that it made included."""

    def __init__(
        self, protected: Iterable[str | os.PathLike[str]] = (), fsync: bool = False, sweeps: bool = True
    ) -> None:
        """The `protected` files are never replaced or removed. `sweeps` clears what killed runs left."""
        self._protected, self._fsync, self._sweeps = protected, fsync, sweeps
        self._areas: dict[Path, Path] = {}
        self._moves: list[tuple[str, str]] = []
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

    def temporary(self, folder: Path) -> Path:
        """A new name on the same disk as `folder`."""
        if folder not in self._areas:
            with signals.held(), os_errors("write in", folder):
                self._make(folder)
                if self._sweeps:
                    sweep(folder)
                self._areas[folder] = self._scratch.enter_context(scratch_folder(folder))
        self._count += 1
        return self._areas[folder] / str(self._count)

    @contextmanager
    def create(self, target: Path) -> Iterator[BinaryIO]:
        """A file that becomes `target` on commit. Its name until then is `file.name`."""
        real = Path(os.path.realpath(target)) if target.is_symlink() else target
        _check_place(real)
        staged = self.temporary(real.parent)
        with os_errors("write", target), open(staged, "w+b") as file:
            yield file
        self.place(staged, real)

    def place(self, staged: Path, target: Path) -> None:
        self._moves.append((str(staged), str(target)))

    def staged(self) -> list[str]:
        return [staged for staged, _ in self._moves]

    def require(self, folder: Path, size: int) -> None:
        free = shutil.disk_usage(self.temporary(folder).parent).free
        if size > free:
            raise ImgconvError(
                f"the output needs {byte_size(size)}, but the disk of {folder} has {byte_size(free)} free. "
                "Use a smaller --size or --dtype, or another disk."
            )

    def commit(self, stale: Iterable[Path] = ()) -> None:
        """Rename the files in the order that they were placed, then remove the `stale` ones."""
        targets = [target for _, target in self._moves]
        protect(targets, self._protected)
        for staged, target in self._moves:
            with os_errors("write", target):
                self._make(Path(target).parent)
                _check_place(Path(target))
                with suppress(OSError):  # a file that is replaced keeps its permissions
                    shutil.copymode(target, staged)
            if self._fsync:
                _flush(staged, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        if stale := list(stale):
            # By identity, before the renames: on a disk that ignores case, a stale name may be a new file's too.
            kept = {_identity(path) for path in (*targets, *self._protected)}
            stale = [path for path in stale if _identity(path) not in kept]
        with signals.held():
            for staged, target in self._moves:
                with os_errors("write", target):
                    os.replace(staged, target)
            self._made.clear()
            for path in stale:
                with suppress(OSError):
                    path.unlink()
        if self._fsync and sys.platform != "win32":  # Windows cannot open a folder, and journals its renames
            for folder in {os.path.dirname(target) or "." for target in targets}:
                _flush(folder, os.O_RDONLY)

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            if folder.parent != folder:
                self._make(folder.parent)
            if folder.exists() and not folder.is_dir():
                raise ImgconvError(f"cannot make the folder {folder}: a file has that name.")
            folder.mkdir(exist_ok=True)
            self._made.append(folder)


def protect(targets: Iterable[str | os.PathLike[str]], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse targets that are inputs, under whatever name."""
    existing = {identity: target for target in targets if (identity := _identity(target))}
    for path in inputs if existing else ():
        if (identity := _identity(path)) in existing:
            raise ImgconvError(f"{existing[identity]} is also an input. Write the output somewhere else.")


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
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
