"""JPEG and MPO. libjpeg-turbo decodes straight into an array; Pillow takes CMYK and drafts."""

import re
import struct

import imagecodecs
import numpy as np

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted
from imgconv.codecs.exif import find_tag
from imgconv.codecs.jpeg_scans import END, lacks_data, scans_end
from imgconv.codecs.orientation import exif_orientation, xmp_orientation
from imgconv.codecs.samples import stretch
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_START = b"\xff\xd8\xff"
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SCAN, _EXIF_OR_XMP, _ICC_OR_MPF = 0xDA, 0xE1, 0xE2
_BASELINE, _LOSSLESS, _FIRST_ARITHMETIC = 0xC0, 0xC3, 0xC9
_PICTURE_LIST, _PREVIEW = 0xB002, 1
_UPSAMPLING_REACH = 4
_STOPS_EARLY = "its data stops before the picture is complete, so part of it would be grey. Get a whole copy."


class Jpeg(ImageFile):
    format = "JPEG"
    index = 0

    def __init__(self, data: bytes) -> None:
        self.file = data
        self.starts = [0]
        self._read_header(data)
        if self.picture_list and not self.has_gain_map:
            self._find_pictures(self.picture_list)

    def _read_header(self, data: bytes) -> None:
        self.bits = self.components = self.process = self.picture_list = 0
        self.has_gain_map = False
        exif = xmp = None
        profile: list[bytes] = []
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
                self.process, self.height_at = marker, start + 1
            elif marker == _EXIF_OR_XMP:
                if data.startswith(b"Exif\0", start):
                    exif = exif or exif_orientation(data[start + 6 : position])
                else:
                    xmp = xmp or xmp_orientation(data[start:position])
                    self.has_gain_map |= b"hdrgm:Version" in data[start:position]
            elif marker == _ICC_OR_MPF:
                if data.startswith(b"MPF\0", start):
                    self.picture_list = start + 4
                elif data.startswith(b"ICC_PROFILE\0", start):
                    profile.append(data[start + 12 : position])
        self.orientation = exif or xmp or 1
        if profile:
            self.profile = b"".join(piece[2:] for piece in sorted(profile))
        self.mode, self.pixel_bytes = ("CMYK", 12) if self.components == 4 else (None, 4)
        self._find_end(data, found.start())

    def _find_end(self, data: bytes, scan: int) -> None:
        """Some cameras write a trailer in place of the end marker. The pixels then show if the scan is whole."""
        self.data, self.first_scan, self.marked = data, scan, True
        if self.process == _BASELINE and data.endswith(END) and data[scan + 4] == self.components:
            return
        end, complete = scans_end(data, scan, self.components, self.process)
        self.marked = data.startswith(END, end)
        if not self.marked:
            if not complete or self.process >= _FIRST_ARITHMETIC:
                raise ImageError(TRUNCATED)
            self.data = data[:end] + END
        elif not complete:
            self.note("scans")

    def _find_pictures(self, start: int) -> None:
        """CIPA DC-007 lists each picture's kind and offset. Editors drop the pictures and keep the list."""
        found = find_tag(self.file[start : start + 0xFFFF], _PICTURE_LIST)
        if not found:
            return
        first = start + found.number("I")
        entries = self.file[first : first + min(found.length, 0xFFFF)]
        for at in range(16, len(entries) - 15, 16):
            kind, offset = struct.unpack_from(found.order + "I4xI", entries, at)
            if self.file.startswith(_START, start + offset):
                self.starts.append(start + offset)
            elif kind >> 16 & 0xFF != _PREVIEW:
                self.note("stack")
        self.pages = len(self.starts)

    def seek(self, index: int) -> None:
        if index != self.index:
            self._read_header(self.file[self.starts[index] :])
            self.index = index

    def decode(self, wanted: Wanted) -> Page:
        lossy = self.bits == 8 and self.process != _LOSSLESS
        reduced = wanted.draft and self.width >= 2 * wanted.draft[0] and self.height >= 2 * wanted.draft[1]
        if self.components == 4 or (reduced and lossy):
            from imgconv.codecs.pillow import PillowJpeg

            page = PillowJpeg(self.data).decode(wanted)
            self._check_whole(page.pixels)
            return page
        if wanted.rows and wanted.rows + _UPSAMPLING_REACH < self.height and self.process == _BASELINE and lossy:
            return self._top(wanted.rows + _UPSAMPLING_REACH)
        pixels = imagecodecs.jpeg8_decode(self.data)
        self._check_whole(pixels)
        if self.bits < 8 and not wanted.indices:
            pixels = stretch(pixels, 2**self.bits - 1)
        return Page.of(pixels, False, self.bits)

    def _top(self, rows: int) -> Page:
        """Told that the picture is shorter, libjpeg stops there, with the same pixels above."""
        shorter = bytearray(self.data)
        shorter[self.height_at : self.height_at + 2] = rows.to_bytes(2)
        pixels = np.empty((self.height, self.width, self.components), np.uint8)
        imagecodecs.jpeg8_decode(shorter, out=pixels[:rows])
        self._check_whole(pixels[:rows])
        return Page.of(pixels, False)

    def _check_whole(self, pixels: Array) -> None:
        """libjpeg paints what is missing mid-grey without a word, so a grey last pixel calls for a closer look."""
        gray = 1 << self.bits - 1
        ends_gray = pixels.item(-1) == gray and (pixels[-1, -1] == gray).all()
        if (ends_gray or self.components == 4 or not self.marked) and self.process < _FIRST_ARITHMETIC:
            end, _ = scans_end(self.data, self.first_scan, self.components, self.process)
            if lacks_data(self.data[:end]):
                raise ImageError(_STOPS_EARLY if self.marked else TRUNCATED)
