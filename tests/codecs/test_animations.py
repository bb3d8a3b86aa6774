import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from image_files import native, notes, pages, png_chunk
from PIL import Image, ImageSequence
from support import SHARED, encoded, needs_shared, noise, same

from imgconv import ImgconvError

KEEP, CLEAR, UNDO = 0, 1, 2
PALETTE = bytes([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])


def apng(frames, kind=6, chunks=b"", still=None):
    """Each frame is its rows of pixels, its left edge, its disposal, and whether it blends."""

    def packed(pixels):
        return zlib.compress(b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels))

    first = frames[0][0]
    header = struct.pack(">IIBB3x", first.shape[1], first.shape[0], 8 * first.itemsize, kind)
    data = png_chunk(b"IHDR", header) + chunks + png_chunk(b"acTL", struct.pack(">II", len(frames), 0))
    data += b"" if still is None else png_chunk(b"IDAT", packed(still))
    sequence = iter(range(2 * len(frames)))
    for number, (pixels, left, disposal, blends) in enumerate(frames):
        control = (next(sequence), pixels.shape[1], pixels.shape[0], left, 0, 1, 1, disposal, blends)
        data += png_chunk(b"fcTL", struct.pack(">5I2H2B", *control))
        if number or still is not None:
            data += png_chunk(b"fdAT", next(sequence).to_bytes(4) + packed(pixels))
        else:
            data += png_chunk(b"IDAT", packed(pixels))
    return b"\x89PNG\r\n\x1a\n" + data + png_chunk(b"IEND", b"")


def gif(width, frames):
    """One row high. Each frame is its indices, its left edge, its disposal and its transparent index."""
    data = b"GIF89a" + struct.pack("<HHBBB", width, 1, 0x81, 3, 0) + PALETTE
    for indices, left, disposal, transparent in frames:
        data += b"!\xf9\4" + struct.pack("<B2xBx", disposal << 2 | (transparent is not None), transparent or 0)
        codes = [code for index in indices for code in (4, index)] + [5]  # a clear code before each keeps 3 bits
        packed = sum(code << 3 * place for place, code in enumerate(codes)).to_bytes(len(codes), "little")
        data += b"," + struct.pack("<4HB", left, 0, len(indices), 1, 0) + bytes([2, len(packed)]) + packed + b"\0"
    return data + b";"


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_apng_frames_are_blended_and_disposed_of(dtype):
    def row(*pixels):
        return np.array([pixels], dtype) * dtype(np.iinfo(dtype).max // 255)

    red, veil, nothing = (200, 0, 0, 255), (0, 100, 0, 51), (0, 0, 0, 0)
    data = apng(
        [
            (row(red, red, nothing), 0, KEEP, False),
            (row(veil, veil), 1, UNDO, True),
            (row(veil), 0, CLEAR, False),
            (row((9, 9, 9, 0)), 1, KEEP, True),
        ]
    )
    expected = [row(red, red, nothing), row(red, (160, 20, 0, 255), veil), row(veil, red, nothing)]
    same(pages(data), [*expected, row(nothing, red, nothing)])
    same(pages(data, page_range="2,1"), expected[:0:-1])


def test_apng_picture_that_is_no_frame_does_not_show_through():
    still, frame = np.full((1, 1, 4), 255, np.uint8), np.uint8([[[9, 9, 9, 128]]])
    same(pages(apng([(frame, 0, KEEP, True)], still=still)), [still, frame])


def test_apng_indices_show_through_transparent_ones():
    chunks = png_chunk(b"PLTE", PALETTE) + png_chunk(b"tRNS", b"\0")
    data = apng([(np.uint8([[1, 2, 3]]), 0, KEEP, False), (np.uint8([[0, 1]]), 1, KEEP, True)], 3, chunks)
    assert pages(data, color="index")[:, 0, :, 0].tolist() == [[1, 2, 3], [1, 2, 1]]


def test_apng_with_a_frame_out_of_order_is_refused():
    data = apng([(noise(1, 1, 4), 0, KEEP, False)] * 2)
    with pytest.raises(ImgconvError, match="out of order"):
        pages(data.replace(b"fcTL\0\0\0\1", b"fcTL\0\0\0\7"))


def test_each_apng_frame_is_decoded_once(monkeypatch):
    data = apng([(noise(2, 2, 4, seed, np.uint16), 0, KEEP, False) for seed in range(30)])
    calls, decode = [], imagecodecs.png_decode
    monkeypatch.setattr(imagecodecs, "png_decode", lambda data: calls.append(data) or decode(data))
    same(pages(data)[29], noise(2, 2, 4, 29, np.uint16))
    assert len(calls) < 35


def test_gif_frames_keep_their_indices_and_their_own_disposal():
    data = gif(
        4, [([0, 1, 2, 0], 0, 1, None), ([1], 0, 2, None), ([0, 2], 2, 0, 0), ([1], 1, 3, None), ([0], 0, 0, None)]
    )
    expected = [[0, 1, 2, 0], [1, 1, 2, 0], [3, 1, 2, 2], [3, 1, 2, 2], [0, 1, 2, 2]]
    assert pages(data, color="index")[:, 0, :, 0].tolist() == expected
    same(pages(data)[:, 0], np.frombuffer(PALETTE, np.uint8).reshape(4, 3)[expected])


def test_gif_frame_is_cut_to_the_picture_with_a_note():
    data = gif(2, [([1, 1], 0, 1, None), ([2, 3], 1, 1, None)])
    assert pages(data, color="index")[1].ravel().tolist() == [1, 2]
    assert "outside the picture" in notes(data, pages="all")


def test_gif_indices_under_changing_palettes_are_noted():
    first, second = (Image.fromarray(noise(4, 4, seed=seed)).quantize(4) for seed in (1, 2))
    data = encoded(first, "gif", save_all=True, append_images=[second])
    assert "different palettes" in notes(data, color="index", pages="all")


def same_as_pillow(data):
    ours = pages(data)
    mode = "RGBA" if ours.shape[3] == 4 else "RGB"
    same(ours, [np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(data)))])


@pytest.mark.parametrize("disposal", [1, 2, 3])
@pytest.mark.parametrize("channels", [3, 4])
def test_gif_colours_are_pillows(disposal, channels):
    pixels = noise(24, 20, channels) // 128 * 255
    frames = []
    for step in range(4):
        pixels[step : step + 5, 2 * step : 9 + step] = noise(1, 1, channels, step) // 128 * 255
        frames.append(Image.fromarray(pixels.copy()))
    same_as_pillow(encoded(frames[0], "gif", save_all=True, append_images=frames[1:], disposal=disposal))


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("corpus/gif/*.gif")), ids=lambda path: path.name)
def test_real_gif_colours_are_pillows(path):
    same_as_pillow(path.read_bytes())


@pytest.mark.parametrize("channels", [3, 4])
def test_webp_frames_are_pillows_in_any_order(channels):
    first, *others = (Image.fromarray(noise(9, 8, channels, seed)) for seed in range(3))
    data = encoded(first, "webp", save_all=True, append_images=others)
    same_as_pillow(data)
    same(pages(data, page_range="2,0,1"), pages(data)[[2, 0, 1]])


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("webp", {"lossless": True}),
        ("webp", {"save_all": True, "append_images": [Image.new("RGB", (16, 16))]}),
        ("gif", {"disposal": 2}),
        ("bmp", {}),
        ("png", {}),
        ("avif", {}),
        ("jpeg", {}),
    ],
)
def test_pillows_own_pixel_limit_does_not_apply(monkeypatch, format, options):
    data = encoded(noise(16, 16), format, **options)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    same(native(data), expected)
