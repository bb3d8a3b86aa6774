"""Pairing images with their masks, by relative name without extension."""

import os
import unicodedata

from imgconv.codecs.suffixes import without_suffix
from imgconv.core.errors import ImgconvError
from imgconv.core.text import PathLike
from imgconv.sources.listing import find_sources
from imgconv.sources.source import Source


class Masks:
    def __init__(self, folder: PathLike) -> None:
        if not os.path.isdir(folder):
            raise ImgconvError(f"--masks {folder}: no such folder.")
        self.listing = find_sources([os.fspath(folder)])
        self.folder = os.path.basename(os.path.abspath(folder))  # for reasons, which a manifest may keep
        self.names: dict[str, list[str]] = {}
        for mask in self.listing:
            self.names.setdefault(_key(mask.name), []).append(mask.name)

    def pair(self, source: Source) -> Source:
        found = self.names.get(_key(source.name), [])
        if len(found) == 1:
            return source._replace(mask=self.listing.base + found[0])
        if found:
            return source._replace(problem=f"it has two masks, {found[0]} and {found[1]}.")
        return source._replace(problem=f"it has no mask {self.folder}/{without_suffix(source.name)}.*")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", without_suffix(name))
