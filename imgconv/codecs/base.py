"""What every decoder offers, and the conventions that they share."""

import re
import struct
from typing import Any, ClassVar, NamedTuple

import numpy as np

from imgconv.core.choices import MAX_PIXELS
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page

TRUNCATED = "it ends too early. Is it fully downloaded?"

Window = tuple[int, int, int, int]
"""A part of a page: x, y, width and height."""


class Wanted(NamedTuple):
    max_pixels: int = MAX_PIXELS
    indices: bool = False
    """Leave palette indices and samples of under 8 bits as they are stored."""
    orient: bool = True
    icc: bool = False
    draft: tuple[int, int] | None = None
    """A stored size that is enough, for a decoder that can save work by stopping there."""
    rows: int | None = None
    """How many stored rows, from the top, will be looked at. The others may be left undefined."""
    level: int = 0
    """Which size of a pyramid, from 0 for the largest."""
    native: bool = False
    """Leave a DICOM's numbers as they are, even where low means white."""
    window: Window | None = None
    """The stored pixels to give. `read_page` sets it, and only for a `windowed` file."""


class ImageFile:
    """An image whose header has been read. The attributes from `width` down describe the current page."""

    format: ClassVar[str]
    streams: ClassVar[bool] = False
    """Whether a large file is given as an open stream, not as bytes."""

    pages = 1
    named_axes = False
    width = 0
    height = 0
    pixel_bytes = 4
    """About what one decoded pixel costs in memory."""
    orientation = 1
    profile: bytes | None = None
    windowed = False
    """Whether a part can be read without decoding the whole."""
    losses: tuple[str, ...] = ()
    """What decoding changed or left out, as keys of `losses.SENTENCES`."""
    mode: str | None = None
    """How colour is stored, where the decoded channels do not show it: palette or CMYK."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def seek(self, index: int) -> None:
        """Make a page the current one."""

    def seek_level(self, level: int) -> None:
        """Make one size of the current page's pyramid the current page."""
        if level:
            raise ImageError(f"it has no pyramid, so there is no --level {level}.")

    def note(self, loss: str) -> None:
        self.losses += (loss,)

    def decode(self, wanted: Wanted) -> Page:
        """The current page at its full depth, in its stored orientation."""
        raise NotImplementedError

    def page_table(self) -> Array:
        """Page numbers as a T x Z x C array."""
        if self.pages > 1:
            raise ImageError("its pages have no ImageJ or OME axes. Use --pages depth, channels or all.")
        return np.zeros((1, 1, 1), int)

    def close(self) -> None:
        pass


def undecodable(format: str, error: Exception) -> ImageError:
    """Codecs raise all kinds of error on a damaged file."""
    if isinstance(error, ImageError):
        return ImageError(str(error))
    if isinstance(error, MemoryError):  # not the file's fault, so it must not be skipped
        raise error
    if isinstance(error, struct.error | EOFError) or re.search("(?i)truncated|too small", str(error)):
        return ImageError(TRUNCATED)
    return ImageError(f"it is a damaged or unsupported {format} file ({str(error).strip() or repr(error)}).")


def exif_orientation(tiff: bytes) -> int | None:
    """The orientation tag of an EXIF block. As in viewers, a damaged block counts as no tag."""
    tiff = tiff.removeprefix(b"Exif\0\0")
    order = "<" if tiff[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == 274:
                code = {3: "H", 8: "H", 4: "I", 9: "I"}.get(kind, "B")
                return valid_orientation(struct.unpack_from(order + code, tiff, entry + 8)[0])
    except struct.error:
        pass
    return None


def xmp_orientation(packet: bytes) -> int | None:
    """Pillow's second choice, where EXIF has no tag."""
    found = re.search(rb'tiff:Orientation(?:="|>)([1-8])', packet)
    return int(found[1]) if found else None


def valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1


def stretch(samples: Array, top: int) -> Array:
    """Samples of 0..top over the whole of uint8, or of uint16 where top needs it, rounded."""
    dtype = np.uint8 if top < 256 else np.uint16
    full = int(np.iinfo(dtype).max)
    if top == full:
        return samples.astype(dtype, copy=False)
    return np.asarray(np.rint(np.arange(top + 1) * full / top).astype(dtype)[samples])


def cmyk_to_rgb(inks: Array, white: int) -> Array:
    """(white - C) * (white - K) / white, rounded, as in Pillow."""
    paper = white - inks.astype(np.uint32)
    return np.asarray((paper[..., :3] * paper[..., 3:4] + white // 2) // white, inks.dtype)
