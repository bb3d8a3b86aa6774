"""PNG through libdeflate, which at its fastest level beats libpng's fastest in both time and size."""

import struct
import zlib

import numpy as np
from imagecodecs import deflate_encode

from imgconv.core.page import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_SUB, _UP = 1, 2
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
_FLAT = 0.25
_LONGEST_CHUNK = 1 << 30


def encode_png(pixels: Array) -> bytes:
    """H x W x 1, 3 or 4, as uint8 or uint16."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    step = channels * pixels.itemsize
    across = _filtered(rows, _SUB, step)
    packed = deflate_encode(across, 1)
    if len(packed) < _FLAT * rows.size:  # a drawing or a mask: more effort costs little and saves much
        packed = min(deflate_encode(across, 6), deflate_encode(_filtered(rows, _UP, step), 6), key=len)
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _COLOR_TYPES[channels])
    data = [chunk(b"IDAT", bytes(packed[at : at + _LONGEST_CHUNK])) for at in range(0, len(packed), _LONGEST_CHUNK)]
    return b"".join([SIGNATURE, chunk(b"IHDR", header), *data, chunk(b"IEND", b"")])


def _filtered(rows: Array, kind: int, step: int) -> bytes:
    """Each row as its filter's number, then each byte less its neighbour to the left or above."""
    out = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    out[:, 0] = kind
    if kind == _SUB:
        out[:, 1 : step + 1] = rows[:, :step]
        np.subtract(rows[:, step:], rows[:, :-step], out=out[:, step + 1 :])
    else:
        out[0, 1:] = rows[0]
        np.subtract(rows[1:], rows[:-1], out=out[1:, 1:])
    return out.tobytes()


def chunk(name: bytes, data: bytes) -> bytes:
    return b"".join([len(data).to_bytes(4), name, data, zlib.crc32(data, zlib.crc32(name)).to_bytes(4)])
