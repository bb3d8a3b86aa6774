"""JPEG. libjpeg-turbo decodes straight into an array; Pillow takes CMYK, drafts and an MPO's other pages."""

import re
import struct
from functools import cached_property
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted
from imgconv.codecs.orientation import exif_orientation, xmp_orientation
from imgconv.core.errors import ImageError
from imgconv.core.page import Page

if TYPE_CHECKING:
    from imgconv.codecs.pillow import PillowFile

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SCAN, _EXIF_OR_XMP, _ICC_OR_MPF = 0xDA, 0xE1, 0xE2
_BASELINE = 0xC0
_UPSAMPLING_REACH = 4
_END = b"\xff\xd9"


class Jpeg(ImageFile):
    format = "JPEG"

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.index = 0
        self.bits = self.components = 0
        exif = xmp = None
        profile: list[bytes] = []
        has_more = False
        position = 2
        while True:
            found = _MARKER.search(data, position)
            if not found:
                raise ImageError(TRUNCATED)
            marker, start = found[1][0], found.end() + 2
            position = start - 2 + int.from_bytes(data[start - 2 : start])
            if marker == _SCAN:
                break
            if marker in _FRAMES:
                self.bits, self.height, self.width, self.components = struct.unpack_from(">BHHB", data, start)
                self.height_at = start + 1 if marker == _BASELINE else None
            elif marker == _EXIF_OR_XMP:
                if data.startswith(b"Exif\0", start):
                    exif = exif or exif_orientation(data[start + 6 : position])
                else:
                    xmp = xmp or xmp_orientation(data[start:position])
            elif marker == _ICC_OR_MPF:
                has_more = has_more or data.startswith(b"MPF\0", start)
                if data.startswith(b"ICC_PROFILE\0", start):
                    profile.append(data[start + 12 : position])
        # libjpeg would paint the missing part grey without a word.
        if not data.endswith(_END, position) and data.find(_END, position) < 0:
            raise ImageError(TRUNCATED)
        self.orientation = exif or xmp or 1
        if profile:
            self.profile = b"".join(piece[2:] for piece in sorted(profile))
        if self.components == 4:
            self.mode, self.pixel_bytes = "CMYK", 12
        if has_more:
            self.pages = self._pillow.pages

    @cached_property
    def _pillow(self) -> "PillowFile":
        from imgconv.codecs.pillow import PillowJpeg

        return PillowJpeg(self.data)

    def seek(self, index: int) -> None:
        if index != self.index:
            self.index = index
            page = self._pillow
            page.seek(index)
            self.width, self.height, self.orientation = page.width, page.height, page.orientation

    def decode(self, wanted: Wanted) -> Page:
        reduced = wanted.draft and self.width >= 2 * wanted.draft[0] and self.height >= 2 * wanted.draft[1]
        if self.index or self.components == 4 or (reduced and self.bits == 8):
            return self._pillow.decode(wanted)
        if wanted.rows and wanted.rows + _UPSAMPLING_REACH < self.height and self.height_at and self.bits == 8:
            return self._top(wanted.rows + _UPSAMPLING_REACH, self.height_at)
        return Page.of(imagecodecs.jpeg8_decode(self.data), False, self.bits)

    def _top(self, rows: int, height_at: int) -> Page:
        """Told that the picture is shorter, libjpeg stops there, with the same pixels above."""
        shorter = bytearray(self.data)
        shorter[height_at : height_at + 2] = rows.to_bytes(2)
        pixels = np.empty((self.height, self.width, self.components), np.uint8)
        imagecodecs.jpeg8_decode(shorter, out=pixels[:rows])
        return Page.of(pixels, False)
