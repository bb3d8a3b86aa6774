"""Writing a picture that is too large to hold, a band of rows at a time."""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from imgconv.codecs.encoders import Encoder
from imgconv.codecs.png_encoder import SIGNATURE, chunk
from imgconv.core.page import Array

MARK = "stitched by imgconv"
"""Near the start of each file, so that a later run knows it for its own."""

_PNG_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
_PNG_PALETTE = 3
_PNG_UP = 2
_STRIP = 64


def write_bands(file: BinaryIO, encoder: Encoder, bands: Iterator[Array], height: int, palette: Array | None) -> None:
    """Each band is rows x W x C. A format that cannot stream holds the whole picture."""
    first = next(bands)
    shape = (height, *first.shape[1:])
    strips = _strips(chain([first], bands))
    if writer := _STREAMING.get(encoder.format):
        writer(file, strips, shape, first.dtype, palette, encoder.compression)
    else:
        file.write(encoder.encode(np.concatenate(list(strips)), palette))


def _strips(bands: Iterator[Array]) -> Iterator[Array]:
    """All of one height, but for the last."""
    rest = None
    for band in bands:
        band = band if rest is None else np.concatenate([rest, band])
        whole = len(band) - len(band) % _STRIP
        yield from (band[start : start + _STRIP] for start in range(0, whole, _STRIP))
        rest = band[whole:].copy() if whole < len(band) else None
    if rest is not None:
        yield rest


def _png(
    file: BinaryIO,
    strips: Iterator[Array],
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
    palette: Array | None,
    level: int | None,
) -> None:
    height, width, channels = shape
    kind = _PNG_COLOR_TYPES[channels] if palette is None else _PNG_PALETTE
    file.write(SIGNATURE + chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * dtype.itemsize, kind)))
    file.write(chunk(b"tEXt", b"Comment\0" + MARK.encode()))
    if palette is not None:
        file.write(chunk(b"PLTE", palette.tobytes()))
    packer = zlib.compressobj(1 if level is None else level)
    above = np.zeros((1, width * channels * dtype.itemsize), np.uint8)
    for strip in strips:
        rows = strip.astype(dtype.newbyteorder(">")).reshape(len(strip), -1).view(np.uint8)
        filtered = np.insert(np.diff(rows, axis=0, prepend=above), 0, _PNG_UP, axis=1)
        above = rows[-1:]
        if packed := packer.compress(filtered.tobytes()):
            file.write(chunk(b"IDAT", packed))
    file.write(chunk(b"IDAT", packer.flush()) + chunk(b"IEND", b""))


def _tiff(
    file: BinaryIO,
    strips: Iterator[Array],
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
    palette: Array | None,
    level: int | None,
) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        (zlib.compress(strip.tobytes(), level) if level else strip.tobytes() for strip in strips),
        shape=shape if shape[2] > 1 else shape[:2],
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > 2**32 - 2**25,
        photometric="palette" if palette is not None else "rgb" if shape[2] > 1 else "minisblack",
        colormap=None if palette is None else palette.T.astype(np.uint16) * 257,
        extrasamples=["unassalpha"] if shape[2] == 4 else None,
        rowsperstrip=_STRIP,
        compression="zlib" if level else None,
        description=MARK,
        metadata=None,
        software=False,
    )


_STREAMING: dict[str, Callable[..., None]] = {"png": _png, "tiff": _tiff}
