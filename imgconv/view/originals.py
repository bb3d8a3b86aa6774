"""Pictures take their originals' names, so this tells an original from a picture that an earlier run drew."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from itertools import repeat
from pathlib import Path

import numpy as np

from imgconv.codecs.base import Wanted
from imgconv.codecs.encoders import Encoder
from imgconv.codecs.images import open_image
from imgconv.codecs.pages import read_page
from imgconv.containers.manifest import Manifest
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.view.bands import MARK
from imgconv.view.colormaps import label_palette

_RECOGNISABLE = ("png", "tiff")
"""Other programs do not encode these as imgconv does, so encoding a file's pixels again shows who wrote it."""
_LOSSY = ("jpg", "webp")
_LEVELS = (None, 6, 9, 0, 1, 2, 3, 4, 5, 7, 8)
_HEAD = 2048
_PLAIN_JPEG = re.compile(rb"\xff\xd8\xff\xe0\x00\x10JFIF.{10}(\xff\xdb\x00\x43.{65})+\xff\xc0.{8}\x01\x11", re.DOTALL)
"""JFIF, quantisation tables, then a baseline frame whose first component is not oversampled."""
_WEBP_METADATA = 0b0010_1110
"""VP8X's flags for ICC, EXIF, XMP and animation."""


class Originals:
    """The sources of some outputs, as their manifests record them."""

    def __init__(self, manifests: Iterable[Manifest], format: str, overwrite: bool) -> None:
        self._manifests, self._format, self._overwrite = manifests, format, overwrite

    def spare(self, target: Path, staged: Path, is_named: bool, is_undescribed: bool = False) -> None:
        """Refuse to put `staged` in the place of an original, or unasked of a file that may be one.

        `is_named` says that the user typed this file's name, and `is_undescribed` that it is named after a tensor
        file without a manifest, which may have been named after its original.
        """
        with os_errors("read", target):
            if not target.is_file() or filecmp.cmp(target, staged, shallow=False):
                return
            sizes = self._sizes.get(target.name.casefold(), set())
            if target.stat().st_size in sizes:
                # An earlier picture has its original's size too, if both are uncompressed or it is a copy.
                if self._format in _LOSSY or not _may_be_drawn(target, self._format):
                    raise ImgconvError(
                        f"{target} looks like the original image: it has its name and size. Write somewhere else."
                    )
                is_safe = self._overwrite
            elif self._overwrite or (is_named and not sizes):
                is_safe = True
            elif is_undescribed or (None in sizes and self._has_source_shape(target)):
                is_safe = self._format in _RECOGNISABLE and _may_be_drawn(target, self._format)
            else:
                is_safe = _may_be_drawn(target, self._format)
        if not is_safe:
            raise ImgconvError(
                f"{target} may be an original image, and would be replaced. Write somewhere else, or add --overwrite."
            )

    @cached_property
    def _sizes(self) -> dict[str, set[int | None]]:
        """By file name, the bytes of each source. Format version 1 did not record them."""
        sizes = defaultdict(set)
        for manifest in self._manifests:
            for name, size in zip(manifest.names, manifest.source_bytes or repeat(None), strict=False):
                sizes[_file_name(name)].add(size)
        return sizes

    @cached_property
    def _shapes(self) -> set[tuple[str, int, int]]:
        pairs = (pair for manifest in self._manifests for pair in zip(manifest.names, manifest.sizes, strict=False))
        return {(_file_name(name), min(size), max(size)) for name, size in pairs}

    def _has_source_shape(self, path: Path) -> bool:
        """Either way up, since the manifest has the upright size."""
        try:
            with closing(open_image(str(path))) as file:
                return (path.name.casefold(), *sorted((file.width, file.height))) in self._shapes
        except ImgconvError:
            return False


def _file_name(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _may_be_drawn(path: Path, format: str) -> bool:
    """Whether imgconv could have written the file."""
    with open(path, "rb") as stream:
        head = stream.read(_HEAD)
    if MARK.encode() in head:
        return True
    if format in _LOSSY:
        return _has_our_header(head, format)
    try:
        with closing(open_image(str(path))) as file:
            pixels = read_page(file, 0, Wanted(indices=True), {}).pixels
    except ImgconvError:
        return False
    if pixels.shape[2] not in (1, 3, 4) or pixels.dtype not in (np.uint8, np.uint16, np.float32):
        return False
    data, depth = path.read_bytes(), 8 * pixels.itemsize
    try:
        if depth == 8 and pixels.shape[2] == 1 and Encoder(format).encode(pixels, label_palette()) == data:
            return True
        levels = _LEVELS if format in _RECOGNISABLE else [None]
        return any(Encoder.parse(format, depth, level).encode(pixels) == data for level in levels)
    except ImgconvError:  # the file is of another format than its name says
        return False


def _has_our_header(head: bytes, format: str) -> bool:
    """Lossy pixels do not encode to the same bytes twice. But imgconv writes no metadata, and colour in full."""
    if format == "webp":
        return head[8:15] == b"WEBPVP8" and not (head[15:16] == b"X" and head[20] & _WEBP_METADATA)
    return _PLAIN_JPEG.match(head) is not None
