"""The hidden folders that hold unfinished files, and removing those that a killed run left."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from imgconv.containers.locks import folder_lock

# Locks may not reach other machines on a shared disk, so each machine sweeps only its own.
_PREFIX = f".imgconv-{hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]}-"
# On Windows, the files of a private folder would keep an owner-only access list after their rename.
_MODE = 0o777 if sys.platform == "win32" else 0o700


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """It is locked while in use, which is how a sweep tells it from an abandoned one."""
    folder = parent / f"{_PREFIX}{os.urandom(6).hex()}.tmp"
    with ExitStack() as stack:
        with folder_lock(parent):  # no sweep may come between its making and its locking
            folder.mkdir(_MODE)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(folder_lock(folder))
        yield folder


def sweep(parent: Path) -> None:
    with suppress(OSError):
        folders = [parent / name for name in os.listdir(parent) if name.startswith(_PREFIX) and name.endswith(".tmp")]
        for folder in folders:
            with folder_lock(parent), folder_lock(folder, wait=False) as taken:
                is_abandoned = taken
            if is_abandoned:
                shutil.rmtree(folder, ignore_errors=True)
