"""Renaming several finished files into their places: all of them, or none."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from imgconv.core.errors import ImgconvError, listed


class Move(NamedTuple):
    """Text, since a million Paths would take several times the memory."""

    staged: str
    target: str

    @property
    def backup(self) -> str:
        return f"{self.staged}.previous"


def rename_all(moves: Sequence[Move]) -> None:
    for count, move in enumerate(moves, 1):
        try:
            if len(moves) > 1 and os.path.lexists(move.target):
                _set_aside(move)
            os.replace(move.staged, move.target)
        except BaseException as error:
            stuck = [undone.target for undone in reversed(moves[:count]) if not _undo(undone)]
            if isinstance(error, OSError):
                raise ImgconvError(_failure(move.target, error, stuck)) from error
            raise


def _set_aside(move: Move) -> None:
    """A hard link lets readers see the previous file to the last. Windows could not remove one to an open file."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.link(move.target, move.backup, follow_symlinks=False)
            return
    os.rename(move.target, move.backup)


def _undo(move: Move) -> bool:
    """Whether the target is as it was."""
    is_renamed = not os.path.exists(move.staged)
    try:
        if os.path.lexists(move.backup) and (is_renamed or not os.path.lexists(move.target)):
            shutil.move(move.backup, move.target)  # it copies where a rename is refused again
        elif is_renamed:
            os.unlink(move.target)
    except OSError:
        return False
    return True


def _failure(target: str, error: OSError, stuck: list[str]) -> str:
    message = f"cannot write {target}: {error.strerror or error}."
    if sys.platform == "win32" and isinstance(error, PermissionError):
        message += " Close any program that has it open."
    if stuck:
        return f"{message} {listed(stuck)} could not be put back, so the output is incomplete. Run this again."
    return f"{message} Nothing was changed."
