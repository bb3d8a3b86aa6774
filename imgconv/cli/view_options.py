"""The flags that say how to read a tensor as pictures."""

from imgconv.cli.buffer_options import bare_buffer
from imgconv.cli.options import group, path, section, switch, value, word
from imgconv.core import choices
from imgconv.recipe.presets import PRESETS
from imgconv.view import words

_meaning = section(
    "What the numbers mean",
    word("--layout", words.LAYOUTS, "The axes: {}."),
    word("--color", choices.COLORS, "The channels: {}. gray draws each on its own."),
    value("--range", "RANGE", "Black and white: auto, LO:HI, minmax, max (0 to the maximum) or p1:p99."),
    word("--scope", words.SCOPES, "Take a range from all the pictures (default), or from each."),
    value("--mean", "LIST", "A mean to add back."),
    value("--std", "LIST", "A std to multiply back."),
    value("--quantize", "SCALE,ZERO", "A quantisation to undo."),
    word("--preset", tuple(PRESETS), "Undo a preset: {}."),
    path("--like", "PATH", "Undo the recipe of an output, a manifest or a preprocessor_config.json."),
    value("--select", "WHICH", "Samples: 3, 0:16 or 0,5,9."),
    word("--cmap", words.CMAPS, "Colour each channel: {}. coolwarm is centred on zero."),
    switch("--argmax", "Turn class scores into a label map."),
    word("--depth", ("8", "16", "32"), "Bits per channel of written images. 32 is float TIFF. Default: 8."),
)
reading = group(_meaning, bare_buffer)
