"""Which way up a picture is stored, as one of EXIF's eight numbers, and how to turn it upright."""

import re

from imgconv.codecs.base import Window
from imgconv.codecs.exif import find_tag
from imgconv.core.page import Array

TAG = 274
_INTEGER_TYPES = {3: "H", 8: "H", 4: "I", 9: "I"}
_MIRRORED, _UPSIDE_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)


def exif_orientation(block: bytes) -> int | None:
    tag = find_tag(block.removeprefix(b"Exif\0\0"), TAG)
    return valid_orientation(tag.number(_INTEGER_TYPES.get(tag.kind, "B"))) if tag else None


def hex_exif_orientation(text: bytes) -> int | None:
    """ImageMagick keeps a PNG's EXIF as text: an empty line, a name, a length, then the block in hex."""
    try:
        return exif_orientation(bytes.fromhex(text.split(b"\n", 3)[-1].decode()))
    except ValueError:
        return None


def xmp_orientation(packet: bytes) -> int | None:
    """Pillow's second choice, where EXIF has no tag."""
    found = re.search(rb"""tiff:Orientation(?:=["']|>)([1-8])""", packet)
    return int(found[1]) if found else None


def valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1


def upright(pixels: Array, orientation: int) -> Array:
    """A view that undoes an orientation."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _MIRRORED:
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in _UPSIDE_DOWN else pixels


def as_stored(window: Window, size: tuple[int, int], orientation: int) -> Window:
    """Where a window of an upright page of this size lies in the stored one."""
    left, top, width, height = window
    if orientation in _UPSIDE_DOWN:
        top = size[1] - top - height
    if orientation in _MIRRORED:
        left = size[0] - left - width
    return (top, left, height, width) if orientation > 4 else (left, top, width, height)
