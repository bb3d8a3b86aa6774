"""A recipe's fields. Each is declared once, here, and its flag, help and signature are made from that."""

# ruff: noqa: RUF009  # `value` and `word` are calls of `dataclasses.field`

import os
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from imgconv.core import choices, notation
from imgconv.core.layouts import Patching
from imgconv.recipe import parsers
from imgconv.recipe.filters import FILTERS
from imgconv.recipe.flag import Flag, Parsed, value, word
from imgconv.recipe.parsers import Span
from imgconv.recipe.sizing import MULTIPLE_ROUNDINGS, SIZINGS, Size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from imgconv.recipe.bias import BiasImage

Numbers = tuple[float, ...]

Word = Parsed[str, str]
Switch = Parsed[bool, bool]
Count = Parsed[int | None, int]
Sides = Parsed[Size | None, int | Sequence[int]]
PerChannel = Parsed[Numbers | None, "ArrayLike"]
Selection = Parsed[str | None, int | slice | Sequence[int]]

COMMON = "The recipe"
GEOMETRY = "More geometry"
VALUES = "More on values"
DECODING = "Pages, channels and decoding"
LARGE = "Parts of large images"
HEADINGS = (COMMON, GEOMETRY, VALUES, DECODING, LARGE)

_from_zero = partial(notation.integer, least=0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Fields:
    """Their order is that of `Recipe.flags()`."""

    color: Word = word(
        COMMON, choices.COLORS, "{}. Default: rgb, or native with --channels and --pages channels or axes."
    )
    background: Parsed[tuple[int, int, int] | None, int | Sequence[int]] = value(
        VALUES, "COLOR", notation.color, "Composite transparency over this colour. Without it, rgb drops alpha."
    )
    region: Parsed[tuple[int, int, int, int] | None, Sequence[int]] = value(
        LARGE, "X,Y,W,H", parsers.region, "Cut this box from the upright image first."
    )
    patch: Sides = value(LARGE, "WxH", notation.size, "Cut each image into windows of this size, a sample each.")
    overlap: Parsed[int, int] = value(
        LARGE, "N", _from_zero, "The pixels that neighbouring patches share. Default: 0.", 0
    )

    square: Switch = value(GEOMETRY, None, parsers.switch, "Pad the image to a square before it is scaled.", False)
    shorter: Count = value(
        COMMON, "N", notation.integer, "First scale the shorter side to N. With --size it implies --fit crop."
    )
    longer: Count = value(
        COMMON, "N", notation.integer, "First scale the longer side to N. With --shorter, it is a limit on that side."
    )
    resize: Sides = value(
        GEOMETRY, "WxH", notation.size, "First stretch to this size. With --size it implies --fit crop."
    )
    area: Parsed[tuple[int, int] | None, Sequence[int]] = value(
        GEOMETRY, "MIN:MAX", parsers.area, "First scale an image of fewer or more pixels into this budget."
    )
    sizing: Parsed[str | None, str] = word(
        GEOMETRY, SIZINGS, "A library's own rule for --shorter and --longer, or for --resize: {}.", optional=True
    )
    multiple: Sides = value(
        GEOMETRY, "WxH", notation.size, "Make the scaled sides multiples of these, or of one number."
    )
    multiple_rounding: Word = word(GEOMETRY, MULTIPLE_ROUNDINGS, "To which multiple. Default: nearest.")
    size: Sides = value(COMMON, "WxH", notation.size, "Output size; one number is a square. Default: each image's own.")
    fit: Word = word(
        COMMON,
        choices.FITS,
        "How to reach --size: stretch (default), cover (fill, then crop), pad, or crop (no scaling).",
    )
    anchor: Word = word(GEOMETRY, choices.ANCHORS, "Where an image sits when it is cropped or padded. Default: center.")
    crop_rounding: Word = word(
        GEOMETRY,
        choices.CROP_ROUNDINGS,
        "Of half an odd margin: even (torchvision, default), floor (Hugging Face) or floor-ceil (padding rounds up).",
    )
    filter: Word = word(
        COMMON, FILTERS, "{}. The first is the default. Those that name no library give Pillow's bytes."
    )
    pass_order: Word = word(
        GEOMETRY,
        choices.PASS_ORDERS,
        "Which axis Pillow's filters scale first: auto (Pillow 13, default) or horizontal (Pillow up to 12.1).",
    )
    float_resize: Switch = value(
        GEOMETRY, None, parsers.switch, "Scale in float32, with no rounding to levels and no clipping.", False
    )
    pad_value: Parsed[Numbers, "ArrayLike"] = value(
        GEOMETRY,
        "N",
        parsers.pad_value,
        "Padding, in 0..255 at any depth; one number or one per channel. Default: 0.",
        (0.0,),
    )
    pad_to: Sides = value(
        GEOMETRY, "WxH", notation.size, "After normalising, add zeros at the right and bottom up to this size."
    )
    pad_multiple: Sides = value(
        GEOMETRY, "WxH", notation.size, "After normalising, add zeros up to multiples of these, as --anchor says."
    )

    dtype: Parsed[str, "DTypeLike"] = word(COMMON, choices.DTYPES, "{}. Default: float32.")
    nodata: Parsed[float | Literal["nan"] | None, float] = value(
        VALUES, "nan|N", parsers.nodata, "Replace a GeoTIFF's no-data value with this, before any scaling."
    )
    input_range: Parsed[Any, "ArrayLike"] = value(
        VALUES,
        "A:B",
        parsers.input_range,
        "The stored numbers for black and white; others clip. One pair (0:4095), a pair per channel (0:4095,0:900), "
        "each image's percentiles (p2:p98), or window for a DICOM's own.",
    )
    range: Parsed[Span | Literal["native"] | None, Sequence[float]] = value(
        COMMON,
        "LO:HI",
        parsers.output_range,
        "The output's black and white, or native. Default: 0:1 for floats; all of uint8, uint16 and int8; else native.",
    )
    mean: PerChannel = value(
        COMMON, "LIST", notation.numbers, "Subtract this; one number or one per channel, in --range units."
    )
    std: PerChannel = value(COMMON, "LIST", notation.numbers, "Then divide by this.")
    divisor: PerChannel = value(VALUES, "LIST", notation.numbers, "After --std, divide by this as well.")
    bias: Parsed["Numbers | BiasImage | None", "ArrayLike | os.PathLike[str] | BiasImage"] = value(
        VALUES, "LIST|FILE", parsers.bias, "Then add these numbers, or a .npy that broadcasts to one sample."
    )
    quantize: Parsed[tuple[float, int] | None, Sequence[float]] = value(
        VALUES,
        "SCALE,ZERO",
        lambda flag, given: notation.quantization(given),
        "Then round(x / SCALE) + ZERO, saturated to an integer --dtype.",
    )
    rounding: Word = word(VALUES, choices.ROUNDINGS, "Of halves in --quantize: even (ONNX, default) or away (TFLite).")
    arithmetic: Word = word(
        VALUES, choices.ARITHMETICS, "How --range is reached, which decides a float's last bit: {}. Default: divide."
    )

    layout: Word = word(COMMON, choices.LAYOUT_WORDS, "{}. Default: channels_first.")
    patchify: Parsed[Patching | None, int | Sequence[int]] = value(
        GEOMETRY,
        "SIDE[,MERGE,FRAMES]",
        parsers.patching,
        "Write a row for each square patch, as Qwen2-VL takes them: in groups of MERGE by MERGE, each FRAMES times.",
    )

    pages: Word = word(
        DECODING,
        choices.PAGES,
        "first (default); all (a sample each); depth (a D axis); channels; axes (ImageJ's or OME's T, C and Z).",
    )
    page_range: Selection = value(
        DECODING, "WHICH", notation.selection, "Keep these pages, or Z planes: 3, 0:16 or 0,2."
    )
    channels: Selection = value(DECODING, "WHICH", notation.selection, "Keep these of the file's own channels.")
    level: Count = value(LARGE, "N", _from_zero, "Read this level of a pyramid. Default: 0, the largest.")
    orient: Switch = value(
        DECODING, None, parsers.switch, "Apply EXIF and TIFF orientation (default), or keep the stored one.", True
    )
    icc: Switch = value(DECODING, None, parsers.switch, "Convert embedded colour profiles to sRGB.", False)
    draft: Switch = value(
        DECODING, None, parsers.switch, "Let JPEG decode at a reduced scale: faster, but not byte-exact.", False
    )
    no_orient: InitVar[bool | None] = None


FLAGS: dict[str, Flag] = {field.name: field.metadata["flag"] for field in fields(Fields)}
DEFAULTS = {field.name: field.default for field in fields(Fields)}
