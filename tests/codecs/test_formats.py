import io
import struct
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from image_files import native, tiff
from PIL import Image, ImageCms, ImageOps
from support import encoded, manifest, noise, same, scene

from imgconv import ImgconvError, Recipe, load

DEEP = noise(9, 7, dtype=np.uint16)


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_comes_out_upright(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(scene(24, 16), format, exif=exif)
    same(native(data), ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    same(native(Image.open(io.BytesIO(data))), native(data))
    same(native(data, orient=False), Image.open(io.BytesIO(encoded(scene(24, 16), format))))


@pytest.mark.parametrize(
    "data",
    [
        bytes(imagecodecs.png_encode(DEEP)),
        bytes(imagecodecs.jpeg2k_encode(DEEP, reversible=True)),
        tiff(DEEP, byteorder=">", compression="lzw"),
        tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        b"P6 # a comment\n9 7\n65535\n" + DEEP.astype(">u2").tobytes(),
        b"P3\n9 7 65535\n" + " ".join(map(str, DEEP.ravel())).encode(),
        b"P7\nWIDTH 9\nHEIGHT 7\nDEPTH 3\nMAXVAL 65535\nTUPLTYPE RGB\nENDHDR\n" + DEEP.astype(">u2").tobytes(),
    ],
    ids=["png", "jpeg2000", "tiff", "planar tiff", "ppm", "plain ppm", "pam"],
)
def test_16_bit_colour_keeps_every_bit(data):
    same(native(data), DEEP)


def test_10_and_12_bit_files_have_their_own_white():
    twelve = DEEP >> 4
    data = bytes(imagecodecs.jpeg2k_encode(twelve, reversible=True, bitspersample=12))
    same(load(data, Recipe(layout="hwc")), twelve / np.float32(4095))
    data = bytes(imagecodecs.avif_encode(DEEP >> 6, level=100, bitspersample=10, pixelformat="yuv444"))
    np.testing.assert_allclose(load(data, Recipe(layout="hwc")), (DEEP >> 6) / 1023, atol=1.5 / 1023)


def test_pfm_rows_run_from_the_bottom():
    same(native(b"Pf\n1 2\n-1.0\n" + np.float32([1, 2]).tobytes()), np.float32([[[2]], [[1]]]))


def test_exr_keeps_floats_and_composites_premultiplied_alpha():
    channels = {name: np.full((2, 2), value, np.float32) for name, value in zip("RGBA", (4, 0.25, 0, 0.5), strict=True)}
    OpenEXR.File({}, channels).write("a.exr")
    assert native("a.exr")[0, 0].tolist() == [4, 0.25, 0, 0.5]
    assert native("a.exr", background="white")[0, 0].tolist() == [4.5, 0.75, 0.5]


def test_heic_without_its_extra_gives_the_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(ImgconvError, match=r"\[heic\] extra"):
        load(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


def test_heic_decodes_to_what_was_encoded():
    """quarters.heic is red, green, blue and white, 64 x 64, from pillow-heif at quality 95."""
    pytest.importorskip("pi_heif")
    pixels = native(Path(__file__).with_name("quarters.heic"))
    np.testing.assert_allclose(
        pixels[16::32, 16::32].reshape(4, 3), [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255] * 3], atol=4
    )


@pytest.mark.parametrize("format", ["png", "gif", "bmp", "tiff"])
def test_index_gives_palette_indices_and_never_mixes_them(format):
    indices = noise(12, 9, 0) % 3 * 5
    image = Image.fromarray(indices)
    image.putpalette(noise(256, 1).tobytes())
    data = encoded(image, format, optimize=False)
    same(native(data, color="index")[..., 0], indices)
    assert set(load(data, Recipe(color="index", size=5)).ravel()) <= {0, 5, 10}


def test_icc_converts_to_srgb_only_when_asked(cli):
    profile = bytes(imagecodecs.cms_profile("adobergb"))
    pixels = scene(16, 16)
    expected = ImageCms.profileToProfile(Image.fromarray(pixels), io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    data = encoded(pixels, icc_profile=profile)
    same(native(data), pixels)
    cli("to-npy - --icc --dtype uint8 --layout hwc -o x.npy", stdin=data)
    same(np.load("x.npy"), expected)
    deep = native(tiff(pixels * np.uint16(257), iccprofile=profile), icc=True)
    assert deep.dtype == np.uint16 and np.abs(deep / 257 - expected).mean() < 0.5


def test_jpeg_with_bytes_after_its_end_is_ordinary():
    data = encoded(scene(32, 32), "jpeg")
    same(native(data + b"a phone's motion video" * 9), Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("format", ["jpeg", "png", "gif", "bmp", "tiff", "webp", "avif", "jpeg2000", "ppm"])
def test_half_downloaded_file_stops_the_run_with_its_name(cli, format):
    data = encoded(noise(64, 64), format)
    Path("half.png").write_bytes(data[: len(data) * 2 // 3])
    assert cli("to-npy half.png -o x.npy", code=1).err.startswith("error: half.png: it")


def test_stack_cut_between_pages_is_refused():
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        for page in noise(40, 40, 4).T:
            writer.write(page, contiguous=False, metadata=None)
    third = tifffile.TiffFile(io.BytesIO(stream.getvalue())).pages[2].offset
    with pytest.raises(ImgconvError, match="ends too early"):
        load(stream.getvalue()[:third], Recipe(pages="all"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<!DOCTYPE html>", "web page"), (b"version https://git-lfs", "LFS"), (b"BMW", "not an image")],
)
def test_non_images_are_named_for_what_they_are(data, cause):
    with pytest.raises(ImgconvError, match=cause):
        load(data)


def test_image_past_max_pixels_is_refused_from_its_header(cli):
    data = bytearray(encoded(noise(4, 4)))
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    Path("huge.png").write_bytes(data)
    assert "30000x30000, past the limit of 500,000,000" in cli("to-npy huge.png -o x.npy", code=1).err
    Path("small.png").write_bytes(encoded(noise(4, 4)))
    assert "--max-pixels" in cli("to-npy small.png --max-pixels 15 -o x.npy", code=1).err


STACK = noise(6, 5, 4, dtype=np.uint16).transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, STACK[None, :1]),
        ({"page_range": 2}, STACK[None, 2:3]),
        ({"pages": "all"}, STACK[:, None]),
        ({"pages": "all", "page_range": "3,0"}, STACK[[3, 0], None]),
        ({"pages": "depth", "page_range": "1:"}, STACK[None, None, 1:]),
        ({"pages": "depth", "layout": "channels_last"}, STACK[None, ..., None]),
        ({"pages": "channels"}, STACK[None]),
    ],
)
def test_pages_become_samples_depth_or_channels(fields, expected):
    same(load(tiff(STACK, photometric="minisblack"), Recipe(color="gray", dtype="native", **fields)), expected)


@pytest.mark.parametrize(
    ("options", "axes"),
    [({"imagej": True}, "TZCYX"), ({"imagej": True, "truncate": True}, "TZCYX"), ({"ome": True}, "CTZYX")],
)
def test_axes_follow_imagej_and_ome_metadata(cli, options, axes):
    tczyx = np.random.default_rng(0).integers(0, 65536, (2, 3, 4, 5, 6), np.uint16)
    tifffile.imwrite(
        "a.tif", tczyx.transpose(["TCZYX".index(axis) for axis in axes]), metadata={"axes": axes}, **options
    )
    cli("to-npy a.tif --pages axes --dtype native -o x.npy")
    same(np.load("x.npy"), tczyx)
    cli("to-npy a.tif --pages axes --dtype native --channels 0,2 --page-range 1:3 -o x.npy")
    same(np.load("x.npy"), tczyx[:, [0, 2], 1:3])
    assert "--pages axes" in cli("to-npy a.tif -o x.npy").err


@pytest.mark.parametrize(("format", "options"), [("gif", {}), ("png", {}), ("webp", {"lossless": True})])
def test_each_frame_of_an_animation_is_a_sample(cli, format, options):
    frames = [Image.new("RGB", (4, 3), color) for color in ("red", "lime", "blue")]
    frames[0].save(f"a.{format}", save_all=True, append_images=frames[1:], **options)
    cli(f"to-npy a.{format} --pages all -o x.npy")
    same(np.load("x.npy")[..., 0, 0], np.eye(3, dtype=np.float32))
    assert manifest("x.npy")["pages"] == [0, 1, 2]
    assert "only the first page" in cli(f"to-npy a.{format} -o x.npy").err


def test_many_channels_need_native_or_a_choice():
    pixels = noise(4, 3, 5)
    data = tiff(pixels, photometric="minisblack", planarconfig="contig")
    same(native(data, channels="4,0"), pixels[..., [4, 0]])
    with pytest.raises(ImgconvError, match=r"5 channels.*--color native"):
        load(data)


def test_png_with_a_wrong_checksum_is_refused():
    data = bytearray(encoded(noise(4, 4)))
    data[-13] ^= 1
    with pytest.raises(ImgconvError, match="CRC"):
        load(data)


def test_unspecified_fourth_band_is_not_alpha():
    pixels = np.full((8, 8, 4), [100, 150, 200, 0], np.uint8)
    data = tiff(pixels, photometric="rgb", extrasamples=["unspecified"])
    same(native(data, size=2), pixels[:2, :2])
    same(native(data, color="rgb", background="white"), pixels[..., :3])


def test_native_refuses_to_stack_12_bits_with_16():
    twelve = bytes(imagecodecs.jpeg2k_encode(DEEP >> 4, reversible=True, bitspersample=12))
    with pytest.raises(ImgconvError, match="is uint16, but image 0 is 12-bit"):
        load([twelve, DEEP], Recipe(dtype="native"))


def test_damaged_exr_leaves_stdout_to_the_data(cli):
    OpenEXR.File({}, {"Y": noise(64, 64, 0).astype(np.float32)}).write("a.exr")
    Path("b.exr").write_bytes(Path("a.exr").read_bytes()[:-500])
    assert cli("to-npy a.exr b.exr --on-error skip -o x.npy --json").json["skipped"][0]["name"] == "b.exr"
