"""DICOM, through pydicom. Only the elements that describe pixels are read, so nothing of the patient can get out."""

import io
import re
from typing import Any

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.quiet import muted_warnings
from imgconv.core.errors import ImageError
from imgconv.core.extras import require
from imgconv.core.page import Array, Page

_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_FRAME_GROUPS = ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence")
_REQUIRED = ("TransferSyntaxUID", "Rows", "Columns", "PhotometricInterpretation")
_NO_PIXELS = "it describes a picture, but holds no pixels. It was saved without them, or it ends too early."
_IMAGE_PIXEL_GROUP = 0x0028
_OFFSET_TABLES = ("ExtendedOffsetTable", "ExtendedOffsetTableLengths")


class Dicom(ImageFile):
    format = "DICOM"
    index = 0

    @classmethod
    def cause(cls, error: Exception) -> str:
        """Without what pydicom quotes: an element with a wrong length takes in the ones after it."""
        return re.split("b?['\"]", super().cause(error))[0].strip() or type(error).__name__

    @muted_warnings("pydicom")
    def __init__(self, data: bytes) -> None:
        pydicom = require("pydicom", "dicom", "it is DICOM, which", ImageError)
        described = [tag for tag in pydicom.datadict.DicomDictionary if tag >> 16 == _IMAGE_PIXEL_GROUP]
        tags = [*described, *_FRAME_GROUPS, *_OFFSET_TABLES, *_PIXELS]
        dataset = self.dataset = pydicom.dcmread(io.BytesIO(data), specific_tags=tags)
        if not any(name in dataset for name in _PIXELS):
            raise ImageError(_NO_PIXELS if "Rows" in dataset else "it is a DICOM file that holds no picture.")
        lacking = [name for name in _REQUIRED if name not in dataset and name not in dataset.file_meta]
        if lacking:
            raise ImageError(f"it is a DICOM file that lacks {', '.join(lacking)}. Export it again.")
        self.width, self.height = int(dataset.Columns), int(dataset.Rows)
        self.pages = int(dataset.get("NumberOfFrames") or 1)
        if not 0 < self.pages <= len(data):
            raise ValueError(f"its header gives {self.pages} frames")
        if "PixelData" in dataset and not dataset["PixelData"].is_undefined_length:
            # As in pydicom, uncompressed frames count even where NumberOfFrames leaves them out.
            counted = pydicom.pixels.utils.get_expected_length(dataset)
            self.pages = max(self.pages, self.pages * len(dataset.PixelData) // (counted + counted % 2))
        self.pixel_bytes = 16 * dataset.get("SamplesPerPixel", 1)
        self.profile = dataset.get("ICCProfile")
        self.mode = "palette" if dataset.PhotometricInterpretation == "PALETTE COLOR" else None

    def seek(self, index: int) -> None:
        self.index = index

    @muted_warnings("pydicom")
    def decode(self, wanted: Wanted) -> Page:
        from pydicom.pixels.processing import apply_color_lut

        from imgconv.codecs.dicom_frames import read_frame

        stored = read_frame(self.dataset, self.index)
        bits = self.dataset.get("BitsStored", 8 * stored.itemsize)
        if wanted.indices:
            return Page.of(stored, False, bits)
        if self.mode == "palette":
            return Page.of(apply_color_lut(stored, self.dataset))
        if stored.ndim == 3:
            return Page.of(stored, False, bits)
        page, ends = self._measured(stored, bits)
        page.window = _window(self._describing("FrameVOILUTSequence"))
        if self.dataset.PhotometricInterpretation == "MONOCHROME1" and not wanted.native:
            self.note("inverted")
            page.pixels = page.pixels.dtype.type(sum(ends)) - page.pixels
            page.window = page.window and (sum(ends) - page.window[1], sum(ends) - page.window[0])
        return page

    def _measured(self, stored: Array, bits: int) -> tuple[Page, tuple[float, float]]:
        """Grey samples after the modality LUT, and the least and greatest that they could be."""
        from pydicom.pixels.processing import apply_modality_lut

        modality = self._describing("PixelValueTransformationSequence")
        if modality.get("ModalityLUTSequence"):
            bits = modality.ModalityLUTSequence[0].LUTDescriptor[2]
            return Page.of(apply_modality_lut(stored, modality), False, bits), (0, 2**bits - 1)
        least = -(2 ** (bits - 1)) if stored.dtype.kind == "i" else 0
        greatest = 1 if stored.dtype.kind == "f" else least + 2**bits - 1
        slope, intercept = float(modality.get("RescaleSlope") or 1), float(modality.get("RescaleIntercept") or 0)
        if (slope, intercept) == (1, 0):
            page = Page.of(stored, False)
            page.white = float(greatest) if page.white else None
            return page, (least, greatest)
        # Such numbers have a unit, as Hounsfield's do, and so no white.
        page = Page(stored[..., None].astype(np.float64) * slope + intercept, None, np.dtype(np.float64))
        return page, (least * slope + intercept, greatest * slope + intercept)

    def _describing(self, macro: str) -> Any:
        """An enhanced file keeps a fact in this frame's group or in one for all frames, not at its top."""
        for name, place in zip(_FRAME_GROUPS, (self.index, 0), strict=True):
            groups = self.dataset.get(name) or ()
            if place < len(groups) and groups[place].get(macro):
                return groups[place].get(macro)[0]
        return self.dataset


def _window(dataset: Any) -> tuple[float, float] | None:
    """The first window's black and white. By PS3.3 C.11.2.1.2, the usual function reaches white one step early."""
    given = (dataset.get("WindowCenter"), dataset.get("WindowWidth"))
    if any(value in (None, "") for value in given):
        return None
    center, width = (float(np.ravel(value)[0]) for value in given)
    early = 1 if (dataset.get("VOILUTFunction") or "LINEAR") == "LINEAR" and width > 1 else 0
    return (center - width / 2, center + width / 2 - early) if width > 0 else None
