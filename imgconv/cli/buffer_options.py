"""The flags that say how to get an array out of a file."""

from imgconv.cli.options import section, value, word
from imgconv.core import choices

bare_buffer = section(
    "Reading a file",
    value("--key", "NAME", "The array to read in a file of several. FILE:NAME does the same."),
    value("--shape", "LIST", "The shape of bare bytes, or one to fold a flat array into. One length may be -1."),
    word("--dtype", choices.STORED_DTYPES, "The type of bare bytes, or of numbers as text: {}."),
    value("--offset", "BYTES", "Skip this many bytes before bare bytes."),
    value("--row-stride", "BYTES", "From one row of bare bytes to the next, where rows are padded."),
    word("--byte-order", choices.BYTE_ORDERS, "Of bare bytes. Default: little."),
    word("--pixel-format", choices.PIXEL_FORMATS, "Read bare bytes as camera frames: {}."),
    value("--frame", "WxH", "The size of a camera frame."),
)
