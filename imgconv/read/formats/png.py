"""PNG at full depth through libpng. Pillow takes palette indices and an animation's later frames."""

import struct
import zlib
from functools import cached_property
from typing import TYPE_CHECKING

import imagecodecs

from imgconv.errors import ImageError
from imgconv.page import Page
from imgconv.read.formats.base import TRUNCATED, ImageFile, Wanted, exif_orientation

if TYPE_CHECKING:
    from imgconv.read.formats.pillow import PillowFile

_HEADER = struct.Struct(">IIBB")
_CHUNK = struct.Struct(">I4s")
_GRAY, _PALETTE = 0, 3
_MAX_PROFILE = 1 << 24


class Png(ImageFile):
    format = "PNG"
    index = 0

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.width, self.height, self.bits, self.kind = _HEADER.unpack_from(data, 16)
        if self.bits == 16:
            self.pixel_bytes = 8
        if self.kind == _PALETTE:
            self.mode = "palette"
        position, last = 33, len(data) - 12
        while position <= last:
            length, name = _CHUNK.unpack_from(data, position)
            if name == b"IEND":
                return
            if name != b"IDAT":
                self._note(name, position + 8, position + 8 + length)
            position += length + 12
        if position > len(data):
            raise ImageError(TRUNCATED)

    def _note(self, name: bytes, start: int, end: int) -> None:
        if name == b"eXIf":
            self.orientation = exif_orientation(self.data[start:end]) or 1
        elif name == b"acTL":
            self.pages = self._pillow.pages
        elif name == b"iCCP":
            packed = self.data[start:end].partition(b"\0")[2][1:]
            try:
                self.profile = zlib.decompressobj().decompress(packed, _MAX_PROFILE)
            except zlib.error:
                self.profile = packed  # it fails as a bad profile, and only if --icc asks for it

    @cached_property
    def _pillow(self) -> "PillowFile":
        from imgconv.read.formats.pillow import PillowPng

        return PillowPng(self.data)

    def seek(self, index: int) -> None:
        self.index = index

    def decode(self, wanted: Wanted) -> Page:
        if self.index and self.bits == 16:
            frames = imagecodecs.apng_decode(self.data, index=self.index)
            return Page.of(frames)
        if self.index or (wanted.indices and self.kind == _PALETTE):
            self._pillow.seek(self.index)
            return self._pillow.decode(wanted)
        pixels = imagecodecs.png_decode(self.data)
        if wanted.indices and self.kind == _GRAY and self.bits < 8:
            pixels //= 255 // (2**self.bits - 1)
        return Page.of(pixels)
