"""Pixels to the bytes of an image file."""

import io
import struct
from dataclasses import dataclass

import numpy as np

from imgconv.core import choices, notation
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.page import Array

_DEPTHS = {"png": (8, 16), "tiff": (8, 16, 32)}
_LONGEST_SIDES = {"jpg": 65500, "webp": 16383, "png": 1_000_000}


@dataclass(frozen=True)
class Encoder:
    format: str = "png"
    compression: int | None = None
    """zlib's level for PNG and TIFF."""
    quality: int | None = None
    """For JPEG (95 by default) and WebP (lossless by default)."""

    @classmethod
    def parse(
        cls, format: str, depth: int = 8, compression: int | None = None, quality: int | None = None
    ) -> "Encoder":
        format = notation.word("--format", format, choices.IMAGE_FORMATS)
        if depth not in _DEPTHS.get(format, (8,)):
            able = " or ".join(name for name, depths in _DEPTHS.items() if depth in depths)
            raise UsageError(f"{format} cannot hold --depth {depth}. Write {able}.")
        return cls(format, compression, quality)

    def encode(self, pixels: Array, palette: Array | None = None) -> bytes:
        """H x W x 1, 3 or 4. With a palette, the one channel holds indices into it."""
        if max(pixels.shape[:2]) > _LONGEST_SIDES.get(self.format, 2**31):
            raise ImgconvError(
                f"{self.format} cannot hold a picture of {pixels.shape[1]}x{pixels.shape[0]}. Write tiff."
            )
        if palette is not None and self.format in ("jpg", "webp"):
            pixels, palette = palette[pixels[..., 0]], None
        plain = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if palette is None:
            if self.format == "png":
                return self._png(plain)
            if self.format == "tiff":
                return self._tiff(plain)
            if self.format == "bmp" and pixels.shape[2] == 4:
                return _bmp_with_alpha(plain)
        return self._through_pillow(plain, palette)

    def _png(self, pixels: Array) -> bytes:
        from imagecodecs import png_encode

        from imgconv.codecs.png_encoder import encode_png

        if self.compression is None:
            return encode_png(np.atleast_3d(pixels))
        return bytes(png_encode(pixels, self.compression))  # libpng tries every filter on every row

    def _tiff(self, pixels: Array) -> bytes:
        import tifffile

        file = io.BytesIO()
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb" if pixels.ndim == 3 else "minisblack",
            extrasamples=["unassalpha"] if pixels.shape[2:] == (4,) else None,
            compression="zlib" if self.compression else None,
            compressionargs={"level": self.compression} if self.compression else None,
            metadata=None,
            software=False,
        )
        return file.getvalue()

    def _through_pillow(self, pixels: Array, palette: Array | None) -> bytes:
        from PIL import Image

        image = Image.fromarray(pixels[..., :3] if self.format == "jpg" and pixels.ndim == 3 else pixels)
        if palette is not None:
            image.putpalette(palette.tobytes())
        file = io.BytesIO()
        if self.format == "jpg":
            image.save(file, "jpeg", quality=self.quality or 95, subsampling=0)
        elif self.format == "webp":
            image.save(file, "webp", lossless=self.quality is None, quality=self.quality or 50, exact=True)
        else:
            image.save(file, self.format)
        return file.getvalue()


def _bmp_with_alpha(pixels: Array) -> bytes:
    """A version 4 header with bit masks: under the plain header that Pillow writes, readers drop alpha."""
    height, width = pixels.shape[:2]
    masks = (0x00FF0000, 0x0000FF00, 0x000000FF, 0xFF000000)
    info = struct.pack(
        "<IiiHHIIiiII4I4s48x", 108, width, height, 1, 32, 3, pixels.size, 3780, 3780, 0, 0, *masks, b"BGRs"
    )
    start = 14 + len(info)
    return struct.pack("<2sI4xI", b"BM", start + pixels.size, start) + info + pixels[::-1, :, [2, 1, 0, 3]].tobytes()
