"""From a table's cell to the image that it names."""

import os
import posixpath
from contextlib import suppress

from imgconv.codecs.suffixes import pairing_stem, without_suffix
from imgconv.core import remote
from imgconv.core.errors import ImageError, ImgconvError, listed
from imgconv.core.text import portable
from imgconv.sources.inputs import inside


class ImagePaths:
    """A path may lack its extension, use backslashes, or differ in letter case. Each folder is listed once."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._folders: dict[str, tuple[str, dict[str, list[str]]]] = {}

    def find(self, cell: str) -> str:
        """The path or URL. An ImageError says why there is none."""
        if remote.is_url(cell):
            return cell
        if remote.is_url(self.root) and without_suffix(cell) != cell:
            return inside(self.root, posixpath.normpath(cell))
        above, name = posixpath.split(cell)
        folder, files = self._folder(above)
        found = files.get(_folded(name), [])
        found = [file for file in found if without_suffix(file) != file or not os.path.isdir(inside(folder, file))]
        if len(found) > 1:  # the whole name beats a stem, and its own letter case any other
            found = (
                [f for f in found if portable(f) == name] or [f for f in found if without_suffix(f) == name] or found
            )
        if len(found) > 1:
            raise ImageError(f"it could be {listed(sorted(found))}. Give its extension in the table.")
        if not found:
            raise ImageError("there is no such image.")
        return inside(folder, found[0])

    def has(self, cell: str) -> bool:
        with suppress(ImageError):
            return bool(cell and self.find(cell))
        return False

    def visited(self) -> list[str]:
        return [folder or "." for folder, _ in self._folders.values() if os.path.isdir(folder or ".")]

    def better_root(self, cell: str) -> str | None:
        """A folder near the root, in which this cell does name an image."""
        if remote.is_url(self.root):
            return None
        near = [os.path.normpath(os.path.join(self.root, os.pardir)), os.curdir]
        for folder, inner, _ in os.walk(self.root or os.curdir):
            near += [os.path.normpath(os.path.join(folder, name)) for name in sorted(inner)]
            if len(near) > 50:
                break
        return next((folder for folder in near[:50] if ImagePaths(folder).has(cell)), None)

    def _folder(self, relative: str) -> tuple[str, dict[str, list[str]]]:
        """Its path, and its files by folded name, with and without the extension."""
        if relative not in self._folders:
            path = inside(self.root, relative) if relative else self.root
            above, name = posixpath.split(relative)
            if name and not remote.is_url(path) and not os.path.isdir(path):
                parent, siblings = self._folder(above)
                path = inside(parent, siblings.get(_folded(name), [name])[0])
            files: dict[str, list[str]] = {}
            for file in _names(path):
                for key in {file, without_suffix(file), pairing_stem(file)}:
                    files.setdefault(_folded(key), []).append(file)
            self._folders[relative] = path, files
        return self._folders[relative]


def _names(folder: str) -> list[str]:
    if remote.is_url(folder):
        return [file.name for file in remote.Url(folder).iterdir()] if remote.Url(folder).is_dir() else []
    try:
        return os.listdir(folder or os.curdir)
    except PermissionError as error:
        raise ImgconvError(f"cannot read the folder {folder}: {error.strerror}.") from error
    except (OSError, ValueError):
        return []


def _folded(name: str) -> str:
    return name.lower() if name.isascii() else portable(name).casefold()
