"""The flags that say how to read a tensor as pictures."""

from imgconv.cli.buffer_options import bare_buffer
from imgconv.cli.options import group, path, section, switch, value, word
from imgconv.recipe.presets import PRESETS
from imgconv.view import words

_samples = section("What to draw", value("--select", "WHICH", "Samples: 3, 0:16 or 0,5,9."))
_parts = section(
    "What to draw",
    value("--sample", "N", "A repeatable random choice of N samples."),
    value("--seed", "N", "Another choice for --sample. Default: 0."),
    value("--channels", "WHICH", "Channels, each drawn on its own: 3, 0:16 or 0,5,9."),
    word("--project", words.PROJECTIONS, "Fold a stack into one picture."),
)
_colors = section(
    "Colours",
    word("--cmap", words.CMAPS, "Colour each channel: {}. coolwarm is centred on zero."),
    switch("--argmax", "Turn class scores into a label map."),
    value("--range", "RANGE", "Black and white: auto, LO:HI, minmax, max (0 to the maximum) or p1:p99."),
    word("--scope", words.SCOPES, "Take a range from all the pictures (default), or from each."),
    word("--depth", words.DEPTHS, "Bits per channel of written images. 32 is float TIFF. Default: 8."),
)
_composite = section(
    "Colours",
    value("--composite", "COLORS", "Mix the channels in these colours, as magenta,green. Each has its own range."),
)
_meaning = section(
    "What the numbers mean",
    word("--layout", words.LAYOUTS, "The axes: {}. hwio is Keras' filters."),
    word("--color", words.COLORS, "The channels: {}. gray draws each on its own."),
    value("--mean", "LIST", "A mean to add back."),
    value("--std", "LIST", "A std to multiply back."),
    value("--quantize", "SCALE,ZERO", "A quantisation to undo."),
    word("--preset", tuple(PRESETS), "Undo a preset: {}."),
    path("--like", "PATH", "Undo the recipe of an output, a manifest or a model's config."),
)
reading = group(_samples, _colors, _meaning, bare_buffer)
drawing = group(_samples, _parts, _colors, _composite, _meaning, bare_buffer)
"""The reading flags, and those that only to-image and grid have."""
overwrite = switch("--overwrite", "Replace a file that might be an original image. A known original never is.")
