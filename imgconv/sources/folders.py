"""Walking a folder, or the part of it that a glob matches, in natural order."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePath

from imgconv.core.errors import os_errors
from imgconv.core.order import part_key
from imgconv.sources.source import is_archive, is_hidden, is_image

_MAGIC = re.compile(r"[*?\[]")


def split_glob(text: str) -> tuple[str, tuple[str, ...]] | None:
    """A glob's fixed folder and its pattern. A folder that exists is fixed, brackets and all."""
    parts = PurePath(text).parts
    for index, part in enumerate(parts):
        if _MAGIC.search(part) and not os.path.isdir(os.path.join(*parts[: index + 1])):
            return os.path.join(*parts[:index]) if index else ".", parts[index:]
    return None


class Walk:
    """The files under a folder, as names relative to it. Links are followed, except round a loop."""

    def __init__(self, ignored: Counter[str], visited: list[str], pattern: tuple[str, ...] = ()) -> None:
        self.ignored = ignored
        self.visited = visited
        self.pattern = pattern
        # `*.dat` asks for those files by name, so their content alone decides.
        self.named = pattern[-1] if pattern and re.search(r"\.\w+$", pattern[-1]) else None

    def names(self, folder: str) -> Iterator[str]:
        return self._walk(folder, "", self._reach({0}), [os.path.realpath(folder)])

    def _walk(self, folder: str, lead: str, states: set[int], ancestors: list[str]) -> Iterator[str]:
        self.visited.append(folder)
        files, special = _scan(folder)
        whole = len(self.pattern)
        for name in sorted(files, key=part_key):
            after = self._step(states, name) if self.pattern else states
            kind = special.get(name)
            if not after:
                continue
            if kind == "folder":
                path = os.path.join(folder, name)
                real = os.path.realpath(path)
                if any(PurePath(above).is_relative_to(real) for above in ancestors):
                    self.ignored["(link loop)"] += 1
                else:
                    yield from self._walk(path, f"{lead}{name}/", after, [*ancestors, real])
            elif whole in after:
                if kind:
                    self.ignored["(not a regular file)"] += 1
                elif (self.pattern and self._asked_for(name, states)) or is_image(name, self.ignored):
                    yield lead + name

    def _asked_for(self, name: str, states: set[int]) -> bool:
        if len(self.pattern) in states:  # inside a folder that matched
            return False
        return is_archive(name) or bool(self.named and fnmatchcase(name, self.named))

    def _step(self, states: set[int], name: str) -> set[int]:
        """States count the pattern's parts matched so far. All that is inside a match matches too."""
        after = set()
        for state in states:
            if state == len(self.pattern) or self.pattern[state] == "**":
                after.add(state)
            elif fnmatchcase(name, self.pattern[state]):
                after.add(state + 1)
        return self._reach(after)

    def _reach(self, states: set[int]) -> set[int]:
        for state, part in enumerate(self.pattern):
            if part == "**" and state in states:
                states.add(state + 1)
        return states


def _scan(folder: str) -> tuple[list[str], dict[str, str]]:
    """A folder's visible names, and what those are that are not plain files."""
    names, special = [], {}
    with os_errors("read the folder", folder), os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            names.append(entry.name)
            # A broken link stays a file, so that it fails by name rather than vanishing.
            if not entry.is_file(follow_symlinks=False) and not os.path.isfile(entry.path):
                if os.path.isdir(entry.path):
                    special[entry.name] = "folder"
                elif os.path.exists(entry.path):
                    special[entry.name] = "device"
    return names, special
