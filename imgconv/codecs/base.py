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
    every_channel: bool = True
    """Give all stored channels, even where that makes alpha one band among others."""
    fills_nodata: bool = False
    """Whether no-data pixels will be replaced, so that they need no note."""
    window: Window | None = None
    """The stored pixels to give. `read_page` sets it, and only for a `windowed` file."""


class ImageFile:
    """An image whose header has been read. The attributes from `width` down describe the current page."""

    format: ClassVar[str]
    streams: ClassVar[bool] = False
    """Whether a large file is given as an open stream, not as bytes."""

    file_bytes = 0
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
    losses: frozenset[str] = frozenset()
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
        self.losses |= {loss}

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

    @classmethod
    def cause(cls, error: Exception) -> str:
        """What a library's error says, on one line."""
        return " ".join(str(error).split()) or repr(error)

    @classmethod
    def undecodable(cls, error: Exception) -> ImageError:
        """Codecs raise all kinds of error, and none tells a damaged file from one with a feature that they lack."""
        if isinstance(error, ImageError):
            return ImageError(str(error))
        if isinstance(error, MemoryError):  # not the file's fault, so it must not be skipped
            raise error
        if isinstance(error, struct.error | EOFError) or re.search("(?i)truncated|too small|READ_ERROR", str(error)):
            return ImageError(TRUNCATED)
        return ImageError(f"it cannot be decoded as {cls.format} ({cls.cause(error)}).")
