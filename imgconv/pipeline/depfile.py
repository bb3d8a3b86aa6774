"""A Make rule that says what an output depends on."""

import os
import re
from collections.abc import Iterable
from typing import IO

_ALWAYS = "imgconv-always-rebuild"
# GNU make has no way to quote these: a line break, a backslash, or what it takes for archive(member).
_UNSPEAKABLE = re.compile(r"[\n\r\t\v\f\\]|\(.*\)$| $")


def write_rule(file: IO[bytes], targets: list[str], files: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Write the rule, and give back the names that make cannot read. With any, it always rebuilds.

    A folder's time changes when a file is added to it. Each prerequisite also gets an empty rule of
    its own, so that removing it rebuilds the target instead of stopping make.
    """
    names = [*map(_plain, files), *(_folder(_plain(folder)) for folder in folders)]
    unreadable = [name for name in names if _UNSPEAKABLE.search(name)]
    names = [name for name in dict.fromkeys(names) if not _UNSPEAKABLE.search(name)]
    if unreadable:
        names.append(_ALWAYS)
    file.write(os.fsencode(" ".join(_quoted(_plain(target), as_target=True) for target in targets) + ":"))
    file.writelines(os.fsencode(f" \\\n  {_quoted(name, as_target=False)}") for name in names)
    file.write(b"\n\n")
    file.writelines(os.fsencode(f"{_quoted(name, as_target=True)} :\n") for name in names)
    return unreadable


def _plain(path: str) -> str:
    return path.replace(os.sep, "/")


def _folder(path: str) -> str:
    path = path.rstrip("/") or "/"
    # `/.` keeps a name such as "photos (2)" readable, and a folder apart from a phony target of its name.
    return path if path == "." else f"{path}/."


def _quoted(name: str, as_target: bool) -> str:
    name = re.sub(r"[ #:*?\[\]]", r"\\\g<0>", name.replace("$", "$$"))
    name = name.replace("%", r"\%") if as_target else name.replace("|", r"\|")
    # make looks for = and ; before it looks for backslashes, so a function has to produce them.
    name = re.sub("[=;]", lambda found: "$(if ,,=)" if found[0] == "=" else r"$(if ,,\;)", name)
    return rf"[~]{name[1:]}" if name.startswith("~") else name
