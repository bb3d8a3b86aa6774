import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from image_files import native, png_chunk, tiff
from PIL import Image, ImageOps
from support import encoded, noise, same

from imgconv import ImgconvError
from imgconv.transform import kernel

PIXELS = np.tile(noise(100, 3), (3, 1, 1))
PACKED = zlib.compress(b"".join(b"\0" + row.tobytes() for row in PIXELS))
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def png(*chunks, header=(100, 9, 8, 2, 0, 0, 0)):
    first = png_chunk(b"IHDR", struct.pack(">II5B", *header))
    return b"\x89PNG\r\n\x1a\n" + first + b"".join(png_chunk(*chunk) for chunk in (*chunks, (b"IEND", b"")))


def outcome(data):
    try:
        return native(data).tobytes()
    except ImgconvError:
        return None


ODD = {
    "unknown critical chunk": png((b"ABCD", b""), (b"IDAT", PACKED)),
    "name that is no word": png((b"a1\0d", b""), (b"IDAT", PACKED)),
    "second header": png((b"IHDR", bytes(13)), (b"IDAT", PACKED)),
    "parted data": png((b"IDAT", PACKED[:50]), (b"tEXt", b"a\0b"), (b"IDAT", PACKED[50:])),
    "other compression": png((b"IDAT", PACKED), header=(100, 9, 8, 2, 1, 0, 0)),
    "other filters": png((b"IDAT", PACKED), header=(100, 9, 8, 2, 0, 1, 0)),
    "short window": png((b"IDAT", b"\x08\x1d" + PACKED[2:])),
    "too few rows": png((b"IDAT", PACKED), header=(100, 10, 8, 2, 0, 0, 0)),
    "too many rows": png((b"IDAT", PACKED), header=(100, 8, 8, 2, 0, 0, 0)),
    "no data": png(),
    "very wide": png((b"IDAT", zlib.compress(bytes(1_000_002))), header=(1_000_001, 1, 8, 0, 0, 0, 0)),
}


@pytest.mark.parametrize("name", ODD)
def test_kernel_and_libpng_take_the_same_files(monkeypatch, name):
    with_kernel = outcome(ODD[name])
    monkeypatch.setattr(kernel, "PATH", "python")
    assert outcome(ODD[name]) == with_kernel


def exif_block(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif.tobytes()


@pytest.mark.parametrize(
    "chunks",
    [
        [(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP)],
        [(b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(XMP))],
        [(b"tEXt", b"XML:com.adobe.xmp\0" + XMP)],
        [
            (
                b"zTXt",
                b"Raw profile type exif\0\0" + zlib.compress(b"\nexif\n32\n" + exif_block(8).hex("\n", 9).encode()),
            )
        ],
        [(b"eXIf", exif_block(3)[6:]), (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP)],
    ],
    ids=["xmp", "packed xmp", "xmp as text", "exif as text", "exif before xmp"],
)
def test_png_is_turned_by_whatever_turns_it_in_pillow(chunks):
    data = png(*chunks, (b"IDAT", PACKED))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert not np.array_equal(expected, PIXELS)
    same(native(data), expected)
    same(native(Image.open(io.BytesIO(data))), expected)


@pytest.mark.parametrize(("format", "turned"), [("jpeg", True), ("webp", True), ("tiff", True), ("avif", False)])
def test_xmp_turns_every_format_but_avif(format, turned):
    data = tiff(PIXELS, extratags=[(700, "B", len(XMP), XMP)]) if format == "tiff" else encoded(PIXELS, format, xmp=XMP)
    assert native(data).shape[:2] == ((100, 9) if turned else (9, 100))
    same(native(Image.open(io.BytesIO(data))), native(data))


def test_libraries_print_nothing():
    interlaced = png(
        (b"iCCP", b"a\0\0" + zlib.compress(b"?")), (b"IDAT", zlib.compress(b"\0\7")), header=(1, 1, 8, 0, 0, 0, 1)
    )
    odd_tag = tiff(np.ones((1, 1), np.uint8), extratags=[(42113, "s", 0, "-1")])
    script = f"import imgconv; imgconv.load([{interlaced!r}, {odd_tag!r}])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
