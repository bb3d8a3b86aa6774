"""The hidden folders that hold unfinished files, and removing those that a killed run left."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# Locks may not reach other machines on a shared disk, so each machine sweeps only its own.
_PREFIX = f".imgconv-{hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]}-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    # Not mkdtemp: on Windows its files would keep an owner-only access list after their rename.
    folder = parent / f"{_PREFIX}{os.urandom(6).hex()}.tmp"
    folder.mkdir()
    with _locked(folder, wait=True):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: Path) -> None:
    """An empty folder stays: it may be one that is not yet locked."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if name.startswith(_PREFIX) and name.endswith(".tmp"):
                with suppress(OSError), _locked(parent / name, wait=False) as abandoned:
                    if abandoned and os.listdir(parent / name):
                        shutil.rmtree(parent / name, ignore_errors=True)


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[bool]:
    """Whether the lock was taken. It goes with its process, which is how an abandoned folder is known."""
    with ExitStack() as stack:
        taken = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                taken = True
        yield taken
