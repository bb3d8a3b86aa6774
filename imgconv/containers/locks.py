"""A lock on a folder. It goes with its process, so a killed run never blocks the next."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def folder_lock(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Whether the lock was taken. On a disk without locks it is not, and the work goes on."""
    with ExitStack() as stack:
        taken = False
        with suppress(OSError):
            stack.enter_context(_locked(folder / ".imgconv.lock", wait))
            taken = True
        yield taken


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _locked(path: Path, wait: bool) -> Iterator[None]:
        try:
            with open(path, "ab") as file:
                while True:
                    try:
                        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                        break
                    except PermissionError:
                        if not wait:
                            raise
                        time.sleep(0.01)
                yield
        finally:
            _remove(path)  # Windows refuses while another run has it open

else:
    import fcntl

    @contextmanager
    def _locked(path: Path, wait: bool) -> Iterator[None]:
        while True:
            with open(path, "ab") as file:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                if _is_still_at(file.fileno(), path):  # the run that held it may have removed it
                    try:
                        yield
                    finally:
                        _remove(path)
                        fcntl.flock(file, fcntl.LOCK_UN)  # closing would leave it with any forked worker
                    return

    def _is_still_at(descriptor: int, path: Path) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), path.stat())
        except FileNotFoundError:
            return False
