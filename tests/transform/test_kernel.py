"""The native kernel against the Python path. `make test-asan` runs this file under AddressSanitizer."""

import struct
import zlib

import numpy as np
import pytest
from imagecodecs import png_decode
from support import noise, same

from imgconv.codecs.pages import upright
from imgconv.core.choices import FILTERS
from imgconv.core.page import Page
from imgconv.transform import kernel
from imgconv.transform.resize import resize

_kernel = pytest.importorskip("imgconv.transform._kernel", reason="the kernel was not built")
PATHS = ["portable", "avx2"] if _kernel.AVX2 else ["portable"]


def side(rng):
    return int(rng.choice([1, 2, rng.integers(1, 40), rng.integers(1, 150)]))


def strided(rng, width, height, channels):
    """Packed, a window of a larger image, gapped, or turned as by an EXIF orientation."""
    kind, seed = rng.integers(4), int(rng.integers(2**31))
    if kind == 1:
        return noise(width + 3, height + 2, channels, seed)[2:, 3:]
    if kind == 2:
        return noise(2 * width, 2 * height, channels + 1, seed)[::2, ::2, 1:]
    pixels = noise(width, height, channels, seed)
    return upright(pixels, int(rng.integers(2, 9))) if kind else pixels


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_kernel_and_python_path_give_the_same_bytes(filter, channels, monkeypatch):
    rng = np.random.default_rng([channels, FILTERS.index(filter)])
    for _ in range(60):
        page = Page.of(strided(rng, side(rng), side(rng), channels), alpha=channels % 2 == 0 and rng.random() < 0.5)
        scaled = (side(rng), side(rng))
        left, top = (int(rng.integers(length)) for length in scaled)
        box = (left, top, int(rng.integers(scaled[0] - left)) + 1, int(rng.integers(scaled[1] - top)) + 1)
        order = rng.choice(["auto", "horizontal"])
        results = []
        for path in ["python", *PATHS]:
            monkeypatch.setattr(kernel, "PATH", path)
            results.append(resize(page, scaled, box, filter, order).pixels)
        for result in results[1:]:
            same(result, results[0])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_look_up_follows_any_strides(dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        channels = int(rng.integers(1, 5))
        pixels = strided(rng, side(rng), side(rng), channels)
        table = rng.uniform(0, 255, (channels, 256)).astype(dtype)
        planar = np.empty((channels, *pixels.shape[:2]), dtype).transpose(1, 2, 0)
        for out in (planar, np.empty(pixels.shape, dtype)):
            _kernel.look_up(pixels, table, out)
            same(out, table[np.arange(channels), pixels])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_unfiltering_equals_libpng_for_every_filter(channels):
    def chunk(name, data):
        return len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)

    rng = np.random.default_rng(channels)
    for _ in range(40):
        width, height = side(rng), side(rng)
        rows = rng.integers(0, 256, (height, width * channels + 1), np.uint8)
        rows[:, 0] %= 5
        header = struct.pack(">IIBB3x", width, height, 8, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
        data = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
        same(kernel.unfilter_png(rows.tobytes(), (height, width, channels)), np.atleast_3d(png_decode(data)))


@pytest.mark.parametrize("length", [1, 63, 64, 1024, 1025, 5000])
def test_summary_equals_numpy(length):
    runs = np.random.default_rng(length).normal(10_000, 1, (2, 3, length)).astype(np.float32)
    wide = runs.astype(np.float64)
    expected = [wide.min(2), wide.max(2), wide.mean(2), wide.var(2) * length]
    np.testing.assert_allclose(kernel.summarise(runs), expected, rtol=1e-9)


def bytes_of(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("source", "target", "scaled", "corner", "filter"),
    [
        (bytes_of(4, 4, 3), bytes_of(2, 2, 1), (2, 2), (0, 0), 0),
        (bytes_of(4, 4, 3), bytes_of(3, 3, 3), (2, 2), (0, 0), 0),
        (bytes_of(4, 4, 3), bytes_of(2, 2, 3), (2, 2), (1, 0), 0),
        (bytes_of(4, 4, 3), bytes_of(2, 2, 3), (2, 2), (0, -1), 0),
        (bytes_of(4, 4, 3), bytes_of(2, 2, 3), (2**40, 2), (0, 0), 0),
        (bytes_of(4, 4, 3), bytes_of(2, 2, 3), (2, 2), (0, 0), 7),
        (bytes_of(0, 4, 3), bytes_of(2, 2, 3), (2, 2), (0, 0), 0),
        (bytes_of(4, 4), bytes_of(2, 2, 1), (2, 2), (0, 0), 0),
        (bytes_of(4, 8, 3)[:, ::2], bytes_of(2, 2, 3), (2, 2), (0, 0), 0),
        (np.zeros((4, 4, 3), np.uint16), bytes_of(2, 2, 3), (2, 2), (0, 0), 0),
        (bytes_of(4, 4, 3), np.broadcast_to(np.uint8(0), (2, 2, 3)), (2, 2), (0, 0), 0),
    ],
)
def test_resize_checks_its_buffers(source, target, scaled, corner, filter):
    with pytest.raises(ValueError):
        _kernel.resize(source, target, scaled, corner, filter, False, True)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("look_up", (bytes_of(2, 2, 3), bytes_of(2, 256), bytes_of(2, 2, 3))),
        ("look_up", (bytes_of(2, 2, 3), bytes_of(3, 256), bytes_of(2, 1, 3))),
        ("look_up", (bytes_of(2, 2, 3), bytes_of(3, 256), np.zeros((2, 2, 3), np.float32))),
        ("unfilter_png", (bytes(13), bytes_of(2, 2, 3))),
        ("unfilter_png", (b"\x05" * 14, bytes_of(2, 2, 3))),
        ("unfilter_png", (bytes(22), bytes_of(2, 2, 5))),
        ("summarise", (np.zeros(7, np.float32), np.zeros((2, 4)))),
        ("summarise", (np.zeros(8, np.float32), np.zeros(3))),
    ],
)
def test_the_other_functions_check_their_buffers(function, arguments):
    with pytest.raises(ValueError):
        getattr(_kernel, function)(*arguments)
