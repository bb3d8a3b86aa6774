"""What every format of boxes is read into, and how its names find their images."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from imgconv.codecs.suffixes import without_suffix
from imgconv.core.errors import ImageError, ImgconvError
from imgconv.core.page import Array
from imgconv.sources.source import Source


class Objects(NamedTuple):
    """The boxes of one image."""

    numbers: bytes = b""
    """Six float64 for each: x0, y0, x1, y1, its class, and 1 if it is marked as a crowd or as difficult."""
    size: tuple[int, int] | None = None
    """The image's size, where the annotation states it."""
    relative: bool = False
    """Whether the corners are fractions of the image's size."""
    problem: str | None = None

    def rows(self) -> Array:
        return np.frombuffer(self.numbers, np.float64).reshape(-1, 6)


@dataclass
class Annotations:
    """`objects` is by the name of an image as the format gives it: a path or a part of one, with any extension."""

    classes: list[str]
    objects: dict[str, Objects]
    files: list[str]
    folders: list[str] = field(default_factory=list)
    mark: str | None = None
    """The flag that says what to do with marked boxes."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_stem: dict[str, list[str]] = {}
        self._folders: set[tuple[str, ...]] = set()
        self.claims: dict[str, str] = {}
        for name in self.objects:
            *folders, stem = parts(name)
            self._by_stem.setdefault(stem, []).append(name)
            self._folders.add(tuple(folders))

    def find(self, source: Source) -> Objects | None:
        name = self.match(source)
        if name is None:
            return None
        if (other := self.claims.setdefault(name, source.name)) != source.name:
            raise ImgconvError(
                f"the boxes of {name} could belong to {other} or to {source.name}. Convert one folder at a time."
            )
        if problem := self.objects[name].problem:
            raise ImageError(problem)
        return self.objects[name]

    def match(self, source: Source) -> str | None:
        """The longest name that the image's path ends in or, for images that were moved, one that ends in its name."""
        path = parts(source.name if source.is_row else os.path.abspath(source.path))
        candidates = self._by_stem.get(path[-1], [])
        found = [name for name in candidates if _ends_with(path, parts(name))]
        # In a folder that the annotations know, an image has not moved: val/1.jpg is not train/1.jpg.
        if not found and not any(path[start:-1] in self._folders for start in range(len(path) - 1)):
            found = [name for name in candidates if _ends_with(parts(name), parts(source.name))]
        elif found:
            longest = max(len(parts(name)) for name in found)
            found = [name for name in found if len(parts(name)) == longest]
        extension = os.path.splitext(source.name)[1]
        found = [name for name in found if name.endswith(extension)] or found
        if len(found) > 1:
            raise ImageError(f"it could be {found[0]} or {found[1]} of the annotations. Give the folder above it.")
        return found[0] if found else None


def parts(name: str) -> tuple[str, ...]:
    """A path's folders and its stem, whichever system wrote it."""
    plain = without_suffix(unicodedata.normalize("NFC", name).replace("\\", "/")).casefold()
    return tuple(part for part in plain.split("/") if part not in ("", ".", "..")) or ("",)


def _ends_with(path: tuple[str, ...], end: tuple[str, ...]) -> bool:
    return path[-len(end) :] == end


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Labelling tools leave it out, or write zeros, when they do not know it."""
    size = round(float(str(width or 0))), round(float(str(height or 0)))
    return size if min(size) > 0 else None


def packed(numbers: Iterable[float]) -> bytes:
    values = np.fromiter(numbers, np.float64)
    if not np.isfinite(values).all():
        raise ValueError("a number is not finite")
    return values.tobytes()


def files_under(folder: str, suffix: str, visited: list[str]) -> dict[str, str]:
    """The paths of a folder's files with one extension, at any depth, by their names in it without the extension."""
    found = {}
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        visited.append(above)
        for name in sorted(names):
            if name.lower().endswith(suffix) and not name.startswith("."):
                path = os.path.join(above, name)
                found[os.path.relpath(path, folder)[: -len(suffix)].replace(os.sep, "/")] = path
    return found
