"""JPEG 2000, as a JP2 file or a bare codestream."""

import struct

import imagecodecs

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted
from imgconv.codecs.samples import cmyk_to_rgb, stretch
from imgconv.core.errors import ImageError
from imgconv.core.page import Page

_CODESTREAM = b"\xff\x4f\xff\x51"
_CMYK = b"colr\x01\0\0\0\0\0\x0c"


class Jpeg2000(ImageFile):
    format = "JPEG 2000"
    pixel_bytes = 20  # OpenJPEG holds each sample as 32 bits

    def __init__(self, data: bytes) -> None:
        self.data = data
        start = 0 if data.startswith(_CODESTREAM) else data.find(_CODESTREAM, max(data.find(b"jp2c"), 0))
        if start < 0 or data.find(b"\xff\xd9", start) < 0:
            raise ImageError(TRUNCATED)
        right, bottom, left, top, count = struct.unpack_from(">4I16xH", data, start + 8)
        self.width, self.height = right - left, bottom - top
        components = data[start + 42 : start + 42 + 3 * count]
        self.bits = (components[0] & 0x7F) + 1
        self.subsampled = any(step != 1 for step in components[1::3] + components[2::3])
        boxes = data[:start]
        self.mode = "palette" if b"pclr" in boxes else "CMYK" if _CMYK in boxes else None
        if (box := boxes.find(b"colr\x02")) >= 4:
            self.profile = boxes[box + 7 : box - 4 + int.from_bytes(boxes[box - 4 : box])]

    def decode(self, wanted: Wanted) -> Page:
        if self.bits <= 8 and (self.subsampled or (wanted.indices and self.mode == "palette")):
            from imgconv.codecs.pillow import PillowJpeg2000

            return PillowJpeg2000(self.data).decode(wanted)
        pixels = imagecodecs.jpeg2k_decode(self.data, planar=False, numthreads=1)
        if self.mode == "palette":
            return Page.of(pixels)
        if self.bits < 8 and pixels.dtype.kind == "u" and not wanted.indices:
            pixels = stretch(pixels, 2**self.bits - 1)
        if self.mode == "CMYK":
            pixels = cmyk_to_rgb(pixels, 2 ** max(self.bits, 8) - 1)
        return Page.of(pixels, bits=self.bits)
