"""Text in pictures. Pillow's own font has no accents, so this uses FiraGO."""

import io
import unicodedata
from functools import lru_cache

import pymupdf_fonts  # type: ignore[import-untyped]
from PIL import ImageFont

from imgconv.core.errors import ImgconvError

Font = ImageFont.FreeTypeFont

_ELLIPSIS = "\u2026"
_LONGEST = 400


@lru_cache(maxsize=32)
def font(size: int, bold: bool = False, path: str | None = None) -> Font:
    file = path or io.BytesIO(pymupdf_fonts.myfont("figbo" if bold else "figo"))
    try:
        # The basic engine is in every Pillow build, so text lands on the same pixels everywhere.
        return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
    except OSError as error:
        raise ImgconvError(f"cannot use the font {path} ({error}).") from error


def drawable(text: str) -> str:
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else "?"
        for letter in unicodedata.normalize("NFC", text)
    )


def lacks_letters(text: str, face: Font) -> bool:
    missing = bytes(face.getmask("\uffff"))
    return any(bytes(face.getmask(letter)) == missing for letter in set(drawable(text)) if not letter.isascii())


def shortened(text: str, face: Font, width: int) -> str:
    """The text within a width. Its folders go first, then its middle, since names mostly differ at their ends."""
    text = drawable(text)
    if len(text) <= _LONGEST and face.getlength(text) <= width:
        return text

    if "/" in text and face.getlength(file := f"{_ELLIPSIS}/{text.rpartition('/')[2][:_LONGEST]}") <= width:
        return file

    def cut(kept: int) -> str:
        return text[: kept // 2] + _ELLIPSIS + text[len(text) - (kept + 1) // 2 :]

    low, high = 0, min(len(text) - 1, _LONGEST)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if face.getlength(cut(middle)) <= width else (low, middle - 1)
    return cut(low)
