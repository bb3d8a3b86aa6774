"""Walking a folder, or the part of it that a glob matches, in natural order."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch, fnmatchcase
from pathlib import PurePath

from imgconv.core import remote
from imgconv.core.errors import os_errors
from imgconv.core.order import part_key, path_key

_MAGIC = re.compile(r"[*?\[]")


def is_hidden(part: str) -> bool:
    return part[:1] == "." or part == "__MACOSX"


def split_glob(text: str) -> tuple[str, tuple[str, ...]] | None:
    """A glob's fixed folder and its pattern. A folder that exists is fixed, brackets and all."""
    parts = PurePath(text).parts
    for index, part in enumerate(parts):
        if _MAGIC.search(part) and not os.path.isdir(os.path.join(*parts[: index + 1])):
            return os.path.join(*parts[:index]) if index else ".", parts[index:]
    return None


def split_url_glob(url: str) -> tuple[str, tuple[str, ...]] | None:
    place, pattern = remote.Url(url), []
    while _MAGIC.search(str(place).partition("://")[2].partition("/")[2]):
        pattern.append(place.name)
        place = place.parent
    return (place.text, tuple(reversed(pattern))) if pattern else None


class Glob:
    """A pattern's parts, matched one at a time. All that is inside a match matches too, so no parts match anything.

    A state is the number of parts matched so far. On Windows, as in its shell, letter case does not count.
    """

    def __init__(self, parts: tuple[str, ...], on_disk: bool = True) -> None:
        self.parts = parts
        self._match = fnmatch if on_disk else fnmatchcase
        self.start = self._reach({0})

    def step(self, states: set[int], name: str) -> set[int]:
        after = set()
        for state in states:
            if state == len(self.parts) or self.parts[state] == "**":
                after.add(state)
            elif self._match(name, self.parts[state]):
                after.add(state + 1)
        return self._reach(after)

    def _reach(self, states: set[int]) -> set[int]:
        for state, part in enumerate(self.parts):
            if part == "**" and state in states:
                states.add(state + 1)
        return states

    def states(self, name: str) -> set[int]:
        states = self.start
        for part in name.split("/") if name else ():
            states = self.step(states, part)
        return states

    def matches_itself(self, name: str) -> bool:
        """Whether a matched file is not merely inside a folder that matched."""
        return len(self.parts) not in self.states(name.rpartition("/")[0])

    @property
    def names_extension(self) -> bool:
        """`*.dat` asks for those files by name, whatever their extension would say."""
        return bool(self.parts and re.search(r"\.\w+$", self.parts[-1]))


class Walk:
    """The files under a folder, as names relative to it. Links are followed, except round a loop."""

    def __init__(self, glob: Glob, ignored: Counter[str]) -> None:
        self.glob, self.ignored = glob, ignored
        self.visited: dict[str, str] = {}
        """The path of each folder that was looked into, by name."""

    def names(self, folder: str) -> list[str]:
        if remote.is_url(folder):
            return self._at_url(folder)
        return list(self._walk(folder, "", self.glob.start, [os.path.realpath(folder)]))

    def _walk(self, folder: str, lead: str, states: set[int], ancestors: list[str]) -> Iterator[str]:
        self.visited[lead[:-1]] = folder
        files, special = _scan(folder)
        whole = len(self.glob.parts)
        for name in sorted(files, key=part_key):
            after = self.glob.step(states, name) if whole else states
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
                else:
                    yield lead + name

    def _at_url(self, url: str) -> list[str]:
        system, root = remote.file_system(url)
        depth = len(self.glob.parts) if self.glob.names_extension and "**" not in self.glob.parts else None
        with remote.errors("list", url):
            paths = system.find(root, maxdepth=depth)
        names = [path[len(root.rstrip("/")) + 1 :] for path in paths if not path.endswith("/")]
        visible = (name for name in names if name and not any(map(is_hidden, name.split("/"))))
        return sorted((name for name in visible if len(self.glob.parts) in self.glob.states(name)), key=path_key)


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
