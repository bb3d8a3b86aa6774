"""TIFF, with ImageJ and OME stacks. tifffile gives the stored samples; their meaning is worked out here."""

import io
import math
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted, cmyk_to_rgb, stretch, valid_orientation
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page

_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_PREVIEW_OR_MASK = 0b101
_COLORS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.MASK: 1,
    PHOTOMETRIC.CFA: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


class Tiff(ImageFile):
    format = "TIFF"
    streams = True

    def __init__(self, data: bytes | BinaryIO) -> None:
        self.stream = io.BytesIO(data) if isinstance(data, bytes) else data
        self.file: Any = tifffile.TiffFile(self.stream)
        self.named_axes = bool(self.file.is_imagej or self.file.is_ome)
        self.indices: range | list[int] = range(len(self.file.pages))
        self._check_chain()
        self.packed = False
        if self.named_axes and len(self.indices) == 1:
            # Past 4 GB, ImageJ writes one directory and puts the other planes straight after the first.
            series = self.file.series[0]
            planes = series.size // self.file.pages.first.size
            if planes > 1 and series.dataoffset is not None:
                self.packed, self.indices = True, range(planes)
            elif (self.file.imagej_metadata or {}).get("images", 1) > 1:
                raise ImageError(TRUNCATED)
        elif not self.named_axes and len(self.indices) > 1:
            whole = [i for i in self.indices if not self.file.pages[i].aspage().subfiletype & _PREVIEW_OR_MASK]
            self.indices = whole or self.indices
        self.pages = len(self.indices)
        self.index = -1
        self.seek(0)

    def _check_chain(self) -> None:
        """tifffile only logs a link to a page that is not there, and the pages after it would vanish."""
        if not self.indices:
            raise ImageError(TRUNCATED)
        handle = self.file.filehandle
        handle.seek(self.file.pages.next_page_offset)
        link = int.from_bytes(handle.read(self.file.tiff.offsetsize), "little" if self.file.byteorder == "<" else "big")
        if link >= handle.size - 2:
            raise ImageError(TRUNCATED)

    def seek(self, index: int) -> None:
        if index == self.index:
            return
        self.index = index
        page = self.page = self.file.pages[0 if self.packed else self.indices[index]].aspage()
        if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1:
            raise ImageError("it holds complex numbers, tiled volumes or samples of mixed sizes.")
        self.width, self.height = page.imagewidth, page.imagelength
        self.pixel_bytes = 2 * max(3, page.samplesperpixel) * page.dtype.itemsize
        self.orientation = valid_orientation(page.tags.valueof(274))
        self.profile = page.tags.valueof(34675)
        self.mode = {PHOTOMETRIC.PALETTE: "palette", PHOTOMETRIC.SEPARATED: "CMYK"}.get(page.photometric)

    def decode(self, wanted: Wanted) -> Page:
        page, kind = self.page, self.page.photometric
        if kind not in _COLORS:
            raise ImageError(f"its colours are {getattr(kind, 'name', kind)}. Save it as RGB or grey.")
        ends = (start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends, default=math.inf) > self.file.filehandle.size:
            raise ImageError(TRUNCATED)
        if page.compression == COMPRESSION.OJPEG or (kind == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS):
            return self._through_pillow(wanted)
        samples = self._samples()
        # Packed 5-6-5 samples have a tuple here, and tifffile has already stretched them.
        bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
        if kind == PHOTOMETRIC.PALETTE and not wanted.indices:
            return self._from_palette(samples)
        if bits < 8 and samples.dtype.kind == "u" and not wanted.indices:
            samples, bits = stretch(samples, 2**bits - 1), 8
        colors = _COLORS[kind]
        extras = samples.shape[2] - colors
        # As in Pillow, an extra sample with no tag is alpha, and one tagged as unspecified is not.
        named = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
        result = Page.of(samples, extras == 1 and named != EXTRASAMPLE.UNSPECIFIED, bits)
        result.spare = extras if colors > 1 and not result.alpha else 0
        if kind == PHOTOMETRIC.MINISWHITE and not wanted.indices:
            gray = samples[..., 0]
            samples[..., 0] = ~gray if result.white is None else samples.dtype.type(result.white) - gray
        if result.alpha and named == EXTRASAMPLE.ASSOCALPHA:
            _unassociate(result)
        if kind == PHOTOMETRIC.SEPARATED and extras >= 0:
            rgb = self._from_inks(samples[..., :4], result.white, wanted)
            result.pixels = np.concatenate([rgb, samples[..., 4:]], axis=2)
        return result

    def _samples(self) -> Array:
        page = self.page
        if self.packed:
            start = self.file.series[0].dataoffset + self.index * page.nbytes
            if start + page.nbytes > self.file.filehandle.size:
                raise ImageError(TRUNCATED)
            self.file.filehandle.seek(start)
            stored = self.file.filehandle.read_array(self.file.byteorder + page.dtype.char, page.size)
            stored = stored.reshape(page.shaped)
        else:
            stored = page.asarray(squeeze=False, maxworkers=1)
        planes, _, height, width, samples = stored.shape
        pixels: Array = stored[:, 0].transpose(1, 2, 0, 3).reshape(height, width, planes * samples)
        if pixels.dtype == bool:
            return pixels.astype(np.uint8)
        return pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels

    def _from_palette(self, samples: Array) -> Page:
        colors = self.page.colormap.T
        # The format asks for 16-bit entries, but some writers put 8-bit numbers in them.
        table = (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)
        rgb = table[samples[..., 0]]
        with_alpha = samples.shape[2] == 2 and samples.dtype == np.uint8
        return Page.of(np.concatenate([rgb, samples[..., 1:]], axis=2) if with_alpha else rgb)

    def _from_inks(self, inks: Array, white: float | None, wanted: Wanted) -> Array:
        if inks.dtype.kind != "u" or white is None:
            raise ImageError(f"it is CMYK in {inks.dtype}. Save it as RGB.")
        if wanted.icc and self.profile:
            from imgconv.codecs.icc import inks_to_srgb

            return inks_to_srgb(inks, self.profile)
        return cmyk_to_rgb(inks, int(white))

    def _through_pillow(self, wanted: Wanted) -> Page:
        """libtiff knows old-style JPEG and subsampled YCbCr, which tifffile does not."""
        from PIL.TiffImagePlugin import TiffImageFile

        from imgconv.codecs.pages import upright
        from imgconv.codecs.pillow import page_of_image

        self.stream.seek(0)
        image = TiffImageFile(self.stream)
        image.seek(self.indices[self.index])
        page = page_of_image(image, wanted)
        # Pillow has turned it upright; turn it back, as --no-orient may want.
        page.pixels = upright(page.pixels, {6: 8, 8: 6}.get(self.orientation, self.orientation))
        return page

    def page_table(self) -> Array:
        if self.pages == 1:
            return super().page_table()
        series = self.file.series[0]
        lead = series.ndim - len(series.keyframe.shape)
        axes, shape = series.axes[:lead], series.shape[:lead]
        if not set(axes) <= set("TZC") or not axes:
            return super().page_table()
        if self.packed or not self.file.is_ome:
            numbers = np.arange(math.prod(shape))
        elif any(page is None or page.parent is not self.file for page in series.pages):
            raise ImageError("its OME metadata names planes that are not in this file.")
        else:
            numbers = np.array([page.index for page in series.pages])
        if numbers.max() >= self.pages:
            raise ImageError(TRUNCATED)
        missing = [axis for axis in "TZC" if axis not in axes]
        table = numbers.reshape(*shape, *(1 for _ in missing))
        return table.transpose([[*axes, *missing].index(axis) for axis in "TZC"])

    def close(self) -> None:
        self.file.close()
        self.stream.close()


def _unassociate(page: Page) -> None:
    """Integer colour is divided by its alpha, as Pillow does. Float colour stays as stored, as in EXR."""
    if page.white is None or page.stored.kind == "f":
        page.premultiplied = True
        return
    white, alpha = int(page.white), page.pixels[..., -1:]
    straight = page.pixels[..., :-1].astype(np.uint32) * white // np.maximum(alpha, 1)
    page.pixels[..., :-1] = np.where(alpha > 0, np.minimum(straight, white), 0)
