import gzip
import io
import tarfile

import imagecodecs
import numpy as np
import pytest
from image_files import native, pages
from support import SHARED, encoded, needs_shared, noise, same, shared_json

from imgconv import ImgconvError, Recipe, load
from imgconv.codecs.suffixes import pairing_stem, without_suffix

RECORDS = [
    record for record in shared_json("datasets/expected.json") or [] if record["kind"] in ("dicom", "jxl", "hdr")
]


def jxl(pixels, **options):
    return bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, **options))


@needs_shared
@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["path"])
def test_real_file_gives_its_librarys_values(record):
    if record["kind"] == "dicom":
        pytest.importorskip("pydicom")
    expected = np.load(SHARED / "datasets/expected.npz")[record["array"]]
    same(pages(SHARED / "datasets" / record["path"]).squeeze(), expected)


@pytest.mark.parametrize("size", [(8, 8), (16, 9), (12, 10), (64, 40), (700, 3), (3, 9000)], ids=str)
@pytest.mark.parametrize(("channels", "dtype"), [(1, np.uint8), (2, np.uint16), (3, np.uint8), (4, np.uint16)])
def test_jpeg_xl_keeps_its_size_and_every_bit(size, channels, dtype):
    pixels = noise(*size, channels, dtype=dtype)
    same(native(jxl(pixels, usecontainer=channels > 2)), pixels)


def test_jpeg_xl_white_follows_its_depth():
    twelve = noise(5, 4, dtype=np.uint16) >> 4
    same(native(jxl(twelve, bitspersample=12), dtype="float32"), twelve / np.float32(4095))
    same(native(jxl(noise(5, 4) >> 4, bitspersample=4)), (noise(5, 4) >> 4) * np.uint8(17))
    same(native(jxl(np.full((4, 5, 3), 2.5, np.float16))), np.full((4, 5, 3), 2.5, np.float32))


def test_jpeg_xl_frames_are_pages_and_its_other_channels_are_not_alpha():
    frames = np.stack([noise(6, 5, seed=seed) for seed in range(3)])
    same(pages(jxl(frames)), frames)
    bands = np.stack([np.full((6, 6), level, np.uint8) for level in (9, 0)])
    assert native(jxl(bands, planar=True), size=2)[0, 0].tolist() == [9, 0]


def test_jpeg_xl_past_max_pixels_is_refused_from_its_header():
    with pytest.raises(ImgconvError, match="300x200, past the limit"):
        load(jxl(noise(300, 200))[:40], max_pixels=100)


def radiance(size, levels):
    """Uncompressed. An exponent of 136 makes a pixel's bytes its values."""
    pixels = b"".join(bytes([level] * 3 + [136]) for level in levels)
    return b"#?RADIANCE\n# a comment\nFORMAT=32-bit_rle_rgbe\nEXPOSURE=2\n\n" + size.encode() + b"\n" + pixels


@pytest.mark.parametrize(
    ("size", "levels"),
    [
        ("-Y 2 +X 3", [3, 4, 5, 6, 7, 8]),
        ("-Y 2 -X 3", [5, 4, 3, 8, 7, 6]),
        ("+Y 2 -X 3", [8, 7, 6, 5, 4, 3]),
        ("+Y 2 +X 3", [6, 7, 8, 3, 4, 5]),
        ("+X 3 -Y 2", [3, 6, 4, 7, 5, 8]),
        ("-X 3 -Y 2", [5, 8, 4, 7, 3, 6]),
        ("-X 3 +Y 2", [8, 5, 7, 4, 6, 3]),
        ("+X 3 +Y 2", [6, 3, 7, 4, 8, 5]),
    ],
)
def test_radiance_comes_out_upright(size, levels):
    assert native(radiance(size, levels))[..., 0].tolist() == [[3, 4, 5], [6, 7, 8]]


def test_half_a_radiance_file_ends_too_early():
    data = bytes(imagecodecs.rgbe_encode(np.float32(noise(16, 16)), header=True, rle=True))
    with pytest.raises(ImgconvError, match="ends too early"):
        native(data[: len(data) // 2])


def test_run_length_radiance_keeps_values_above_white():
    pixels = noise(40, 6).astype(np.float32) / 8
    data = bytes(imagecodecs.rgbe_encode(pixels, header=True, rle=True))
    same(load(data, Recipe(layout="hwc")), pixels)
    with pytest.raises(ImgconvError):
        load(data[:-9])


def tar():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (gzip.compress(b"\x5c\x01\0\0" + bytes(400)), "NIfTI"),
        (b"\0\0\x01\x5c" + bytes(400), "NIfTI"),
        (gzip.compress(tar()), r"Name it \.tar\.gz"),
        (tar(), r"Name it \.tar "),
        (gzip.compress(encoded(noise(2, 2))), "gunzip"),
        (b"\0\0\0\x18ftypisom", "video"),
        (b'<?xml version="1.0"?>\n<svg>', "SVG"),
        (b"ENVI\nsamples = 3", "ENVI"),
        (b"\x08\0\5\0CS\x0a\0ISO_IR 100", "DICOM without"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_stranger_gets_advice_for_what_it_is(data, advice):
    with pytest.raises(ImgconvError, match=advice):
        load(data)


def test_ome_tiff_pairs_with_a_plain_one_but_keeps_its_output_name():
    assert pairing_stem("a/s0.OME.tif") == pairing_stem("a/s0.png") == "a/s0"
    assert without_suffix("a/s0.ome.tif") == "a/s0.ome"
