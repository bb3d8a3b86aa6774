"""Whether a JPEG holds its whole picture, which libjpeg knows but does not tell."""

import re

import imagecodecs
import numpy as np

END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_SCAN = b"\xff\xda"
_PROGRESSIVE = (0xC2, 0xCA)
_COEFFICIENTS = 64
# Arbitrary scan data, with every restart marker, since after one of those libjpeg reads on.
_FILLER = b"".join(bytes(range(0x35, 0xF5, 3)) + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8))


def scans_end(data: bytes, position: int, components: int, process: int) -> tuple[int, bool]:
    """Where the last scan's data ends, and whether the scans cover every bit of every coefficient."""
    missing = components * _COEFFICIENTS
    while found := _MARKER.search(data, position):
        if found[0] == END or missing <= 0:
            return found.start(), missing <= 0
        start = found.end()
        position = start + max(2, int.from_bytes(data[start : start + 2]))
        if found[0] == _SCAN and position <= len(data):
            first, last, shifts = data[position - 3 : position] if process in _PROGRESSIVE else (0, 63, 0)
            if not shifts & 0x0F:
                missing -= data[start + 2] * (last - first + 1)
    # A download that was given its full size beforehand ends in zeros, and they would pass for data.
    return min(len(data), len(data.rstrip(b"\0")) + 1), missing <= 0


def lacks_data(stream: bytes) -> bool:
    """Whether more data after the last scan would change the picture. A whole scan reads none of it."""
    stream = stream.rstrip(b"\xff")
    return not np.array_equal(imagecodecs.jpeg8_decode(stream + END), imagecodecs.jpeg8_decode(stream + _FILLER + END))
