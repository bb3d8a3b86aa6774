"""The flags of a recipe."""

import click

from imgconv.cli.options import path, section, value, word
from imgconv.core import choices
from imgconv.recipe.presets import PRESETS

recipe = section(
    "The recipe",
    word("--preset", tuple(PRESETS), "A framework's recipe: {}. Other flags override it."),
    path(
        "--like",
        "PATH",
        "The recipe and classes of an earlier output or manifest, or a Hugging Face preprocessor_config.json.",
    ),
    value("--size", "WxH", "Output size; one number is a square. Default: each image's own."),
    word(
        "--fit",
        choices.FITS,
        "How to reach --size: stretch (default), cover (fill, then crop), pad, or crop (no scaling).",
    ),
    value("--shorter", "N", "First scale the shorter side to N. With --size it implies --fit crop."),
    word(
        "--crop-rounding",
        choices.CROP_ROUNDINGS,
        "Of half an odd margin: even (torchvision, default) or floor (Hugging Face).",
    ),
    value("--pad-value", "N", "Padding, in 0..255 at any depth; one number or one per channel. Default: 0."),
    value("--region", "X,Y,W,H", "Cut this box from the upright image first."),
    word(
        "--filter",
        choices.FILTERS,
        "{}. The first is the default; cv-* give OpenCV's bytes, the others Pillow's.",
    ),
    word(
        "--pass-order",
        choices.PASS_ORDERS,
        "Which axis is scaled first: auto (Pillow 13, default) or horizontal (Pillow up to 12.1).",
    ),
    word("--color", choices.COLORS, "{}. Default: rgb, or native with --channels and --pages channels or axes."),
    value("--background", "COLOR", "Composite transparency over this colour. Without it, rgb drops alpha."),
    word("--dtype", choices.DTYPES, "{}. Default: float32."),
    value("--input-range", "A:B", "The stored numbers for black and white, such as 0:4095. Others clip."),
    value(
        "--range",
        "LO:HI",
        "The output's black and white, or native. Default: 0:1 for floats; all of uint8, uint16 and int8; else native.",
    ),
    value("--mean", "LIST", "Subtract this; one number or one per channel, in --range units."),
    value("--std", "LIST", "Then divide by this."),
    path("--bias", "LIST|FILE", "Then add these numbers, or a .npy that broadcasts to one sample."),
    value("--quantize", "SCALE,ZERO", "Then round(x / SCALE) + ZERO, saturated to an integer --dtype."),
    word("--layout", choices.LAYOUT_WORDS, "{}. Default: channels_first."),
    word(
        "--pages",
        choices.PAGES,
        "first (default); all (a sample each); depth (a D axis); channels; axes (ImageJ's or OME's T, C and Z).",
    ),
    value("--page-range", "WHICH", "Keep these pages, or Z planes: 3, 0:16 or 0,2."),
    value("--channels", "WHICH", "Keep these of the file's own channels."),
    click.option(
        "--orient/--no-orient",
        default=None,
        help="Apply EXIF and TIFF orientation (default), or keep the stored one.",
    ),
    click.option("--icc/--no-icc", default=None, help="Convert embedded colour profiles to sRGB."),
    click.option(
        "--draft/--no-draft",
        default=None,
        help="Let JPEG decode at a reduced scale: faster, but not byte-exact.",
    ),
)
