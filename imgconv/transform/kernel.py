"""The native kernel, where it was built. IMGCONV_KERNEL=python or =portable picks a slower path."""

import os

import numpy as np

from imgconv.core.choices import FILTERS
from imgconv.core.page import Array

try:
    from imgconv.transform import _kernel
except ImportError:
    PATH = "python"
else:
    _asked = os.environ.get("IMGCONV_KERNEL", "").lower()
    PATH = _asked if _asked in ("python", "portable") else "avx2" if _kernel.AVX2 else "portable"


def describe() -> str:
    return {"python": "Python path", "portable": "native kernel, portable C", "avx2": "native kernel, AVX2"}[PATH]


def resize(
    pixels: Array, scaled: tuple[int, int], box: tuple[int, int, int, int], filter: str, vertical_first: bool
) -> Array:
    """The `box` (x, y, width, height) of 8-bit pixels scaled to a width and height."""
    left, top, width, height = box
    down, across, step = pixels.strides
    channels = pixels.shape[2]
    adjacent = channels == 1 or step == 1
    if not (adjacent and abs(across) == channels):
        if adjacent and abs(down) == channels and filter != "cv-linear":
            # A photo turned on its side: resize it as it lies in memory, and turn the small result.
            turned = pixels.swapaxes(0, 1)
            flipped = (top, left, height, width)
            return resize(turned, (scaled[1], scaled[0]), flipped, filter, not vertical_first).swapaxes(0, 1)
        pixels = np.ascontiguousarray(pixels)
    out = np.empty((height, width, channels), np.uint8)
    _kernel.resize(pixels, out, scaled, (left, top), FILTERS.index(filter), vertical_first, PATH == "avx2")
    return out


def look_up(pixels: Array, table: Array, out: Array) -> None:
    """out[y, x, c] = table[c, pixels[y, x, c]], whatever the strides."""
    if PATH == "python":
        for channel, entries in enumerate(table):
            out[..., channel] = entries[pixels[..., channel]]
    elif table.dtype.kind == "V":  # bfloat16 has no buffer format of its own
        _kernel.look_up(pixels, table.view(np.uint16), out.view(np.uint16))
    else:
        _kernel.look_up(pixels, table, out)


def unfilter_png(rows: bytes | bytearray, shape: tuple[int, int, int]) -> Array:
    """The pixels of an 8-bit PNG from its inflated rows. There is no Python path: libpng is that."""
    out = np.empty(shape, np.uint8)
    _kernel.unfilter_png(rows, out)
    return out


def summarise(runs: Array) -> Array:
    """Along the last axis of contiguous float32: the least, the greatest, the mean and the summed squares."""
    out = np.empty((*runs.shape[:-1], 4))
    _kernel.summarise(runs, out)
    return np.moveaxis(out, -1, 0)
