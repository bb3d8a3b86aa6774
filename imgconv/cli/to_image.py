from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import path, section, value, word
from imgconv.core import choices
from imgconv.core.errors import counted


@options.command("to-image")
@click.argument("tensor", type=options.PATH)
@section(
    "Output",
    options.output("An image file for one picture, a folder/ for many, or - for stdout.", required=True),
    word("--format", choices.IMAGE_FORMATS, "Of a folder's files, or of stdout. Default: png."),
    path("--stitch", "PATCHES", "Join the samples into one picture per source, as this output cut them."),
    value(
        "--compression",
        "0..9",
        "Of PNG and TIFF. 6 gives smaller PNGs than the default, more slowly.",
        type=click.IntRange(0, 9),
    ),
    value("--quality", "1..100", "Of JPEG (default: 95) and WebP (default: lossless).", type=click.IntRange(1, 100)),
    view_options.overwrite,
    options.fsync,
)
@view_options.drawing
@options.every_command
def command(tensor: str, output: str, as_json: bool, quiet: bool, **flags: Any) -> None:
    """Turn a tensor back into image files.

    TENSOR is a tensor file of any format, a folder of them, a shard index, bare bytes, or - for stdin.
    With a manifest its recipe is undone exactly. Without one the layout and range are guessed, aloud.

    \b
      imgconv to-image photos.npy -o pictures/
      imgconv to-image logits.npy --select 0 --argmax -o labels.png
      imgconv to-image logits.npy --stitch patches.npy --argmax -o masks/
      imgconv to-image input.bin --shape 3,224,224 --dtype float32 --color bgr -o input.png
    """
    from imgconv.api.write_images import write_images

    console.check_stdout(output, as_json)
    with console.progress(quiet, "picture") as advance:
        written = write_images(tensor, output, progress=advance, **flags)
    if as_json:
        console.print_json(written)
    if not quiet:
        console.done("wrote", f"{'stdout' if output == '-' else written.output}: {counted(written.count, 'picture')}")
        console.notes(written.notes)
