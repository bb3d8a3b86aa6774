"""Which channel is which, in the formats that name their channels."""

import struct
import sys
import threading
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from image_files import box, native, notes
from support import SHARED, encoded, needs_shared, noise, same

from imgconv import ImgconvError, load


def exr(names, **header):
    """Each channel holds its place in `names`."""
    channels = {name: np.full((2, 2), place, np.float32) for place, name in enumerate(names.split())}
    OpenEXR.File(header, channels).write("a.exr")
    return Path("a.exr").read_bytes()


@pytest.mark.parametrize(
    "names",
    [
        "beauty.R beauty.G beauty.B",
        "ViewLayer.Combined.R ViewLayer.Combined.G ViewLayer.Combined.B ViewLayer.Combined.A",
        "r g b",
        "rgba.red rgba.green rgba.blue rgba.alpha",
        "R G",
        "X Y Z",
        "N.x N.y N.z",
        "luma.Y luma.A",
        "beauty.R beauty.G beauty.B depth.Z",
    ],
)
def test_exr_channels_come_in_their_usual_order(names):
    assert native(exr(names))[0, 0].tolist() == list(range(len(names.split())))


@pytest.mark.parametrize(
    "names",
    ["R G B a.R a.G a.B", "L.Combined.R L.Combined.G L.Combined.B L.AO.R L.AO.G L.AO.B", "left.R left.G left.B Z"],
)
def test_exr_picture_is_its_main_layer(names):
    assert native(exr(names), color="rgb")[0, 0].tolist() == [0, 1, 2]
    assert "only the colour and alpha" in notes(exr(names))


def test_exr_that_fills_part_of_its_frame_is_noted():
    assert "display window" in notes(exr("R G B", displayWindow=(np.int32([0, 0]), np.int32([9, 9]))))
    assert "display window" not in notes(exr("R G B"))


def test_exr_mutes_its_own_warning_and_no_other_thread(monkeypatch, capsys):
    data, read, stdout = exr("R G B"), OpenEXR.File, sys.stdout

    def read_while_another_thread_prints(*arguments, **options):
        (thread := threading.Thread(target=print, args=["mine"])).start()
        thread.join()
        return read(*arguments, **options)

    monkeypatch.setattr(OpenEXR, "File", read_while_another_thread_prints)
    with pytest.raises(ImgconvError, match="ends too early"):
        load(data[:-9])
    assert (capsys.readouterr().out, sys.stdout) == ("mine\nmine\n", stdout)


def jp2(pixels, *channels, color=b"\1\0\0\0\0\0\x10"):
    """Each channel is its type and the colour that it belongs to."""
    data = bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="jp2", reversible=True, mct=False, planar=False))
    entries = b"".join(struct.pack(">3H", place, *channel) for place, channel in enumerate(channels))
    definitions = box(b"cdef", len(channels).to_bytes(2) + entries) if channels else b""
    header = box(b"jp2h", data[40:62] + box(b"colr", color) + definitions)
    return data[:32] + header + data[data.index(b"jp2c") - 4 :]


RED, GREEN, BLUE, OPACITY, MULTIPLIED, OTHER = (0, 1), (0, 2), (0, 3), (1, 0), (2, 0), (65535, 65535)


@pytest.mark.parametrize(
    ("stored", "channels", "rgba"),
    [
        ([200, 100, 30, 0], [RED, GREEN, BLUE, OTHER], [200, 100, 30, 255]),
        ([200, 100, 30, 128], [RED, GREEN, BLUE, OPACITY], [200, 100, 30, 128]),
        ([200, 100, 30, 128], [], [200, 100, 30, 128]),
        ([100, 50, 15, 128], [RED, GREEN, BLUE, MULTIPLIED], [199, 99, 29, 128]),
        ([128, 30, 100, 200], [OPACITY, BLUE, GREEN, RED], [200, 100, 30, 128]),
        ([200, 100, 30, 7, 128], [RED, GREEN, BLUE, OTHER, OPACITY], [200, 100, 30, 128]),
    ],
)
def test_jpeg2000_channels_follow_their_definitions(stored, channels, rgba):
    data = jp2(np.full((8, 8, len(stored)), stored, np.uint8), *channels)
    assert native(data, color="rgba")[0, 0].tolist() == rgba


def test_jpeg2000_band_that_is_not_alpha_does_not_weight_a_resize():
    data = jp2(np.full((8, 8, 4), [62, 125, 187, 0], np.uint8), RED, GREEN, BLUE, OTHER)
    assert native(data, size=2)[0, 0].tolist() == [62, 125, 187, 0]


def test_jpeg2000_in_lab_is_not_taken_for_rgb():
    with pytest.raises(ImgconvError, match="not RGB"):
        load(jp2(noise(8, 8), color=b"\1\0\0\0\0\0\x0e"))


def test_jpeg2000_profile_is_applied_only_when_asked():
    pixels, profile = noise(8, 8), bytes(imagecodecs.cms_profile("adobergb"))
    data = jp2(pixels, color=b"\2\0\0" + profile)
    same(native(data), pixels)
    same(native(data, icc=True), native(encoded(pixels, icc_profile=profile), icc=True))


@pytest.mark.parametrize(
    ("kind", "stored", "rgba"),
    [
        ("CMYK", [255, 0, 0, 0], [0, 255, 255, 255]),
        ("CMYK_ALPHA", [0, 255, 0, 0, 9], [255, 0, 255, 9]),
        ("RGB_ALPHA", [1, 2, 3, 9], [1, 2, 3, 9]),
        ("RGB", [1, 2, 3, 9], [1, 2, 3, 255]),
        ("GRAYSCALE_ALPHA", [1, 9], [1, 1, 1, 9]),
        ("SOME OTHER KIND\n# ENDHDR", [1, 2, 3], [1, 2, 3, 255]),
    ],
)
def test_pam_channels_follow_the_tuple_type(kind, stored, rgba):
    header = f"P7\nWIDTH 1\nHEIGHT 1\nDEPTH {len(stored)}\nMAXVAL 255\nTUPLTYPE {kind}\nENDHDR\n"
    assert native(header.encode() + bytes(stored), color="rgba")[0, 0].tolist() == rgba


def test_premultiplied_heic_is_multiplied_once(monkeypatch):
    """No HEIC encoder is at hand, so the library's answer is given here."""
    pi_heif = pytest.importorskip("pi_heif")

    class Picture(np.ndarray):
        size, info, premultiplied_alpha = (2, 2), {"bit_depth": 8}, True

    class File(list):
        primary_index = 0

    picture = np.full((2, 2, 4), [100, 50, 15, 128], np.uint8).view(Picture)
    monkeypatch.setattr(pi_heif, "open_heif", lambda *arguments, **options: File([picture]))
    assert native(b"\0\0\0\x18ftypheic", background="black")[0, 0].tolist() == [100, 50, 15]


@needs_shared
def test_real_premultiplied_heic_is_multiplied_once():
    pytest.importorskip("pi_heif")
    pixels = native(SHARED / "faults/premultiplied.heic", background="black")
    np.testing.assert_allclose(pixels[0, 0], [100, 50, 15], atol=2)
