"""All or nothing: files are written in a hidden folder beside their place, then renamed into it."""

import hashlib
import os
import platform
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from imgconv.errors import ImgconvError, byte_size, os_errors


class Staging:
    """Leaving the `with` block without `commit` removes every trace, the folders that it made included."""

    def __init__(self, inputs: Iterable[str | os.PathLike[str]] = (), fsync: bool = False) -> None:
        self._inputs = inputs
        self._fsync = fsync
        self._areas: dict[Path, Path] = {}
        self._moves: list[tuple[str, str]] = []
        self._made: list[Path] = []
        self._count = 0
        self._locks = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with _signals_held(), self._locks:
            for area in self._areas.values():
                shutil.rmtree(area, ignore_errors=True)
            for folder in reversed(self._made):
                with suppress(OSError):
                    folder.rmdir()

    def temporary(self, folder: Path) -> Path:
        """A new name on the same disk as `folder`."""
        if folder not in self._areas:
            with _signals_held(), os_errors("write in", folder):
                self._make(folder)
                prefix = f".imgconv-{hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]}-"
                _sweep(folder, prefix)
                area = self._areas[folder] = Path(tempfile.mkdtemp(".tmp", prefix, folder))
                self._locks.enter_context(_locked(area, wait=True))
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
        protect([target for _, target in self._moves], self._inputs)
        for staged, target in self._moves:
            with os_errors("write", target):
                _check_place(Path(target))
                self._make(Path(target).parent)
                if self._fsync:
                    with open(staged, "r+b") as file:
                        os.fsync(file.fileno())
        # Found before the renames: on a disk that ignores case, a stale name may be a new file's too.
        kept = {_identity(target) for _, target in self._moves} if (stale := list(stale)) else set()
        stale = [path for path in stale if _identity(path) not in kept]
        with _signals_held():
            for staged, target in self._moves:
                with os_errors("write", target):
                    os.replace(staged, target)
            self._made.clear()
            for path in stale:
                with suppress(OSError):
                    path.unlink()
        if self._fsync and sys.platform != "win32":  # Windows cannot open a folder, and journals its renames
            for folder in {os.path.dirname(target) or "." for _, target in self._moves}:
                with os_errors("flush", folder), _opened(folder) as descriptor:
                    os.fsync(descriptor)

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            if folder.parent != folder:
                self._make(folder.parent)
            if folder.exists() and not folder.is_dir():
                raise ImgconvError(f"cannot make the folder {folder}: a file has that name.")
            folder.mkdir(exist_ok=True)
            self._made.append(folder)


def preallocate(file: BinaryIO, size: int) -> None:
    """Linux writes a file faster when its blocks are already there.

    This is the bare call: os.posix_fallocate would write every block where a file system lacks it.
    """
    if sys.platform == "linux" and size > 1 << 24:
        import ctypes

        keep_size = 1
        ctypes.CDLL(None).fallocate(file.fileno(), keep_size, ctypes.c_int64(0), ctypes.c_int64(size))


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


@contextmanager
def _opened(folder: str | Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[bool]:
    """Whether the lock was taken. It goes with the process, which is how an abandoned folder is known."""
    with ExitStack() as stack:
        taken = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                taken = True
        yield taken


def _sweep(folder: Path, prefix: str) -> None:
    """Remove what a killed run on this machine left. An empty folder may be one that is not yet locked."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix) and name.endswith(".tmp"):
                with suppress(OSError), _locked(folder / name, wait=False) as abandoned:
                    if abandoned and os.listdir(folder / name):
                        shutil.rmtree(folder / name, ignore_errors=True)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until a step that must not be cut in two has ended."""
    received: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not None:
                handlers[number] = signal.signal(number, lambda caught, _: received.append(caught))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
