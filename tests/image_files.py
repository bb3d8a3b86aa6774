"""What the decoders' tests share: ways to build a file by hand, and to read one as it is stored."""

import io
import zlib
from pathlib import Path

import tifffile

from imgconv import Recipe, convert, load


def native(source, **fields):
    return load(source, Recipe(**{"color": "native", "dtype": "native", "layout": "hwc"} | fields))


def pages(source, **fields):
    return native(source, pages="all", layout="nhwc", **fields)


def notes(data, **fields):
    Path("noted.tif").write_bytes(data)
    return "\n".join(convert("noted.tif", "noted.npy", Recipe(**fields)).notes)


def tiff(pixels, **options):
    tifffile.imwrite(stream := io.BytesIO(), pixels, **options)
    return stream.getvalue()


def png_chunk(name, content):
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)


def box(name, content):
    return (len(content) + 8).to_bytes(4) + name + content
