"""PNG. The kernel takes plain 8-bit files, Pillow palette indices and later frames, and libpng the rest."""

import struct
import zlib
from functools import cached_property
from typing import TYPE_CHECKING

import imagecodecs

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted
from imgconv.codecs.orientation import exif_orientation
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page
from imgconv.transform import kernel

if TYPE_CHECKING:
    from imgconv.codecs.pillow import PillowFile

_HEADER = struct.Struct(">IIBB2xB")
_CHUNK = struct.Struct(">I4s")
_GRAY, _PALETTE = 0, 3
_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}
_IHDR = slice(16, 29)
_MAX_PROFILE = 1 << 24


class Png(ImageFile):
    format = "PNG"
    index = 0
    pixel_bytes = 8

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.width, self.height, self.bits, self.kind, interlaced = _HEADER.unpack_from(data, 16)
        self.plain = self.bits == 8 and not interlaced and self.kind in _CHANNELS
        self.pieces: list[slice] = []
        if self.kind == _PALETTE:
            self.mode = "palette"
        position, last = 33, len(data) - 12
        while position <= last:
            length, name = _CHUNK.unpack_from(data, position)
            if name == b"IEND":
                return
            if name == b"IDAT":
                self.pieces.append(slice(position + 8, position + 8 + length))
            else:
                self._note(name, position + 8, position + 8 + length)
            position += length + 12
        if position > len(data):
            raise ImageError(TRUNCATED)

    def _note(self, name: bytes, start: int, end: int) -> None:
        if name == b"eXIf":
            self.orientation = exif_orientation(self.data[start:end]) or 1
        elif name == b"tRNS":
            self.plain = False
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
        from imgconv.codecs.pillow import PillowPng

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
        if self.plain and kernel.PATH != "python":
            return Page.of(self._through_kernel())
        pixels = imagecodecs.png_decode(self.data)
        if wanted.indices and self.kind == _GRAY and self.bits < 8:
            pixels //= 255 // (2**self.bits - 1)
        return Page.of(pixels)

    def _through_kernel(self) -> Array:
        shape = (self.height, self.width, _CHANNELS[self.kind])
        data, pieces = self.data, self.pieces
        try:
            for piece in (_IHDR, *pieces):  # libpng checks these, and both paths must refuse the same files
                if (
                    imagecodecs.deflate_crc32(data[piece.start - 4 : piece.stop]).to_bytes(4)
                    != data[piece.stop : piece.stop + 4]
                ):
                    raise ValueError
            packed = b"".join(map(data.__getitem__, pieces))
            rows = imagecodecs.deflate_decode(packed, out=self.height * (self.width * shape[2] + 1))
            return kernel.unfilter_png(rows, shape)
        except (RuntimeError, ValueError):  # libpng decides whether the oddity is harmless, and names it if not
            return imagecodecs.png_decode(self.data)
