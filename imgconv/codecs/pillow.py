"""The formats that Pillow decodes at their full depth, and a caller's own Pillow images."""

import io
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import PIL
from PIL import Image

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.orientation import exif_orientation, xmp_orientation
from imgconv.core.errors import ImageError
from imgconv.core.page import Page

_RLE4 = 2


class PillowFile(ImageFile):
    plugin: ClassVar[tuple[str, str]]
    """Pillow's module and opener. Image.open would try every plugin, and apply a pixel limit of its own."""
    pixel_bytes = 11
    always_palette = False

    def __init__(self, data: bytes) -> None:
        opener: Callable[..., Any] = getattr(import_module(f"PIL.{self.plugin[0]}"), self.plugin[1])
        self.image = opener(io.BytesIO(data))
        self.image.decodermaxblock = max(len(data), 1 << 16)
        self.pages = getattr(self.image, "n_frames", 1)
        self._describe()

    def _describe(self) -> None:
        image = self.image
        self.width, self.height = image.size
        self.profile = image.info.get("icc_profile")
        self.mode = "palette" if image.mode == "P" else "CMYK" if image.mode == "CMYK" else None
        self.orientation = _orientation(image)

    def seek(self, index: int) -> None:
        if index != self.image.tell():
            self.image.seek(index)
            self._describe()

    def decode(self, wanted: Wanted) -> Page:
        size = self.image.size
        if wanted.draft:
            self.image.draft(None, wanted.draft)
        page = page_of_image(self.image, wanted, self.always_palette)
        if self.image.size != size:
            page.full_size = size
        return page


class PillowJpeg(PillowFile):
    format = "JPEG"
    plugin = ("JpegImagePlugin", "jpeg_factory")


class PillowPng(PillowFile):
    format = "PNG"
    plugin = ("PngImagePlugin", "PngImageFile")


class PillowJpeg2000(PillowFile):
    format = "JPEG 2000"
    plugin = ("Jpeg2KImagePlugin", "Jpeg2KImageFile")


class WebP(PillowFile):
    format = "WebP"
    plugin = ("WebPImagePlugin", "WebPImageFile")


class Gif(PillowFile):
    format = "GIF"
    plugin = ("GifImagePlugin", "GifImageFile")
    always_palette = True


class Bmp(PillowFile):
    format = "BMP"
    plugin = ("BmpImagePlugin", "BmpImageFile")
    always_palette = True

    def decode(self, wanted: Wanted) -> Page:
        if self.image.info.get("compression") == _RLE4 and int(PIL.__version__.partition(".")[0]) < 13:
            raise ImageError("it is a 4-bit run-length BMP, which Pillow misreads before version 13. Upgrade Pillow.")
        return super().decode(wanted)


class OpenImage(ImageFile):
    """The current frame of an image that the caller has opened or made."""

    format = "Pillow image"

    def __init__(self, image: Image.Image) -> None:
        self.image = image
        self.width, self.height = image.size

    def decode(self, wanted: Wanted) -> Page:
        self.image.load()  # Pillow turns a TIFF upright as it loads it, and drops the tag
        self.orientation = 1 if self.image.format == "TIFF" else _orientation(self.image)
        self.profile = self.image.info.get("icc_profile")
        return page_of_image(self.image, wanted)


def _orientation(image: Image.Image) -> int:
    exif, xmp = (value if isinstance(value := image.info.get(key), bytes) else b"" for key in ("exif", "xmp"))
    return exif_orientation(exif) or xmp_orientation(xmp) or 1


def page_of_image(image: Image.Image, wanted: Wanted, always_palette: bool = False) -> Page:
    """`always_palette` is for formats where Pillow's grey modes stand for a palette of greys."""
    image.load()
    mode = image.mode
    if wanted.indices and mode in ("1", "L", "P", "PA"):
        return Page.of((np.asarray(image) != 0).astype(np.uint8) if mode == "1" else np.asarray(image))
    if mode.startswith("I;16"):
        return Page.of(np.asarray(image).astype(np.uint16))
    profile = image.info.get("icc_profile")
    if mode == "CMYK" and wanted.icc and profile and profile[16:20] == b"CMYK":
        from imgconv.codecs.icc import pillow_to_srgb

        return Page.of(pillow_to_srgb(image, profile))
    if mode in ("I", "F"):
        return Page.of(np.asarray(image))
    gray = mode in ("1", "L", "LA", "La") and not always_palette
    target = ("L" if gray else "RGB") + ("A" if image.has_transparency_data else "")
    if mode == "LAB":
        raise ImageError("it is in Lab colour. Save it as RGB.")
    return Page.of(np.asarray(image if mode == target else image.convert(target)))
