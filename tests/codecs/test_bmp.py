import struct

import numpy as np
import pytest
from image_files import native
from support import same

from imgconv import ImgconvError


def bmp(width, height, bits, pixels, palette=(), compression=0, masks=()):
    table = b"".join(bytes([*color[::-1], 0]) for color in palette)
    extra = struct.pack(f"<{len(masks)}I", *masks)
    header = struct.pack("<IiiHHI12xI4x", 40 + len(extra), width, height, 1, bits, compression, len(palette)) + extra
    start = 14 + len(header) + len(table)
    return b"BM" + struct.pack("<I4xI", start + len(pixels), start) + header + table + bytes(pixels)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize(
    "levels",
    [(0, 255), (255, 0), (0, 1), (0,), (0, 1, 2), tuple(range(16)), tuple(range(256))],
    ids=lambda row: len(row),
)
def test_grey_palette_is_followed_at_every_depth(bits, levels):
    levels = levels[: 2**bits]
    indices = np.arange(22).reshape(2, 11) * 7 // 3 % len(levels)
    digits = ["".join(f"{index:0{bits}b}" for index in row) for row in indices]
    rows = [row + "0" * (-len(row) % 32) for row in digits]
    data = bmp(11, -2, bits, int("".join(rows), 2).to_bytes(len(rows[0]) // 4), [(level,) * 3 for level in levels])
    same(native(data), np.uint8(levels)[indices][..., None].repeat(3, 2))
    same(native(data, color="index")[..., 0], indices.astype(np.uint8))


GRAYS = [(level,) * 3 for level in range(16)]


@pytest.mark.parametrize(
    ("bits", "runs"),
    [
        (8, [1, 1, 1, 2, 0, 3, 3, 4, 5, 0, 0, 0, 0, 2, 2, 0, 9, 7, 0, 1]),
        (4, [2, 0x12, 0, 3, 0x34, 0x50, 0, 0, 0, 2, 2, 0, 9, 0x77, 0, 1]),
    ],
)
def test_runs_literals_and_skips_land_in_their_rows(bits, runs):
    data = bmp(5, 3, bits, runs, GRAYS, compression=1 if bits == 8 else 2)
    assert native(data)[..., 0].tolist() == [[0] * 5, [0, 0, 7, 7, 7], [1, 2, 3, 4, 5]]
    with pytest.raises(ImgconvError, match="ends too early"):
        native(data[:-5])


def test_run_lengths_under_a_damaged_width_are_refused():
    with pytest.raises(ImgconvError, match="says 4000100x64, but its pixels are only 100x"):
        native(bmp(4_000_100, 64, 8, [100, 1, 0, 0] * 64, GRAYS, compression=1))


@pytest.mark.parametrize(
    ("bits", "masks", "word", "expected"),
    [
        (16, (0x7C00, 0x3E0, 0x1F, 0x8000), 0x7C00, [255, 0, 0, 0]),
        (16, (0xF00, 0xF0, 0xF, 0xF000), 0x8123, [17, 34, 51, 136]),
        (32, (0xFF, 0xFF00, 0xFF0000, 0), 0x04030201, [1, 2, 3]),
        (32, (0x3FF00000, 0xFFC00, 0x3FF, 0), 0x3FF00155, [65535, 0, 21845]),
    ],
)
def test_masks_say_where_each_channel_is(bits, masks, word, expected):
    assert native(bmp(1, 1, bits, word.to_bytes(4, "little"), compression=3, masks=masks))[0, 0].tolist() == expected
