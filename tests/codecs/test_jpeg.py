import io

import imagecodecs
import numpy as np
import pytest
from image_files import native, notes, pages
from PIL import Image
from support import encoded, noise, same, scene

from imgconv import ImgconvError, Recipe, load

PHOTO = scene(96, 64)
KINDS = [{}, {"subsampling": 0, "optimize": True}, {"restart_marker_blocks": 2}, {"progressive": True}]
END = b"\xff\xd9"


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("trailer", [b"", b"\0\0trailer" + bytes(40), b"SEFH\xff\x13\xff\xd8" * 3])
def test_whole_scan_needs_no_end_marker(kind, trailer):
    data = encoded(PHOTO, "jpeg", **kind)
    same(native(data[:-2] + trailer), Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("filling", [b"", bytes(9000)], ids=["cut", "zeros"])
def test_scan_cut_anywhere_is_refused(kind, filling):
    data = encoded(PHOTO, "jpeg", **kind)
    for length in range(700, len(data) - 8, 53):
        with pytest.raises(ImgconvError, match="ends too early"):
            load(data[:length] + filling)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("kind", KINDS[:3], ids=str)
@pytest.mark.parametrize("fields", [{}, {"size": 16, "draft": True}, {"size": 40, "fit": "crop"}], ids=str)
def test_half_a_scan_before_the_end_marker_is_refused(mode, kind, fields):
    data = encoded(Image.fromarray(PHOTO).convert(mode), "jpeg", quality=95, **kind)
    with pytest.raises(ImgconvError, match="stops before the picture is complete"):
        load(data[: len(data) // 2].rstrip(b"\xff") + END, Recipe(**fields))


def test_scan_that_stops_at_a_restart_marker_is_refused():
    data = encoded(PHOTO, "jpeg", restart_marker_blocks=2)
    with pytest.raises(ImgconvError, match="stops before"):
        load(data[: data.index(b"\xff\xd3")] + END)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_picture_that_really_ends_in_grey_is_read(kind):
    pixels = PHOTO.copy()
    pixels[32:] = 128
    data = encoded(pixels, "jpeg", **kind)
    same(native(data), Image.open(io.BytesIO(data)))


def test_missing_last_scans_are_noted():
    data = encoded(PHOTO, "jpeg", progressive=True)
    assert "scans missing" in notes(data[: data.rindex(b"\xff\xda")] + END)
    assert "scans" not in notes(data)


@pytest.mark.parametrize("bits", [2, 4, 7, 8, 10, 16])
def test_lossless_jpeg_has_its_own_white(bits):
    samples = np.array([[0, 2**bits - 1]] * 2, np.uint8 if bits <= 8 else np.uint16)
    data = bytes(imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=bits))
    assert load(data, Recipe(color="gray"))[0, 0, 0].tolist() == [0, 1]
    same(native(data, color="index")[..., 0], samples)


def test_mpo_gives_the_pictures_that_are_still_in_it():
    data = encoded(PHOTO, "mpo", save_all=True, append_images=[Image.fromarray(noise(96, 64))])
    image = Image.open(io.BytesIO(data))
    image.seek(1)
    same(pages(data)[1], image)
    stripped = data[: data.rindex(b"\xff\xd8\xff")]
    same(pages(stripped), pages(data)[:1])
    assert "fewer pages" in notes(stripped)
