from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.core import choices
from imgconv.core.errors import counted


@options.command("to-image")
@click.argument("tensor", type=options.PATH)
@options.output("An image file for one picture, a folder/ for many, or - for stdout.", required=True)
@options.word("--format", choices.IMAGE_FORMATS, "Of a folder's files, or of stdout. Default: png.")
@options.value(
    "--compression",
    "0..9",
    "Of PNG and TIFF. 6 gives smaller PNGs than the default, more slowly.",
    type=click.IntRange(0, 9),
)
@options.value(
    "--quality", "1..100", "Of JPEG (default: 95) and WebP (default: lossless).", type=click.IntRange(1, 100)
)
@view_options.reading
@options.fsync
@options.every_command
def command(tensor: str, output: str, as_json: bool, quiet: bool, **flags: Any) -> None:
    """Turn a tensor back into image files.

    TENSOR is a .npy, .npz or .safetensors, a folder of them, a shard index, bare bytes, or - for stdin.
    With a manifest its recipe is undone exactly. Without one the layout and range are guessed, aloud.

    \b
      imgconv to-image photos.npy -o pictures/
      imgconv to-image logits.npy --select 0 --argmax -o labels.png
      imgconv to-image input.bin --shape 3,224,224 --dtype float32 --color bgr -o input.png
    """
    from imgconv.api.to_images import write_images
    from imgconv.view.reading import Reading

    console.check_stdout(output, as_json)
    writing = {name: flags.pop(name) for name in ("format", "compression", "quality", "jobs", "fsync")}
    with console.progress(quiet, "picture") as advance:
        written = write_images(tensor, output, Reading.parse(**flags), progress=advance, **writing)
    if as_json:
        console.print_json(written)
    if not quiet:
        console.done("wrote", f"{'stdout' if output == '-' else output}: {counted(written.count, 'picture')}")
        console.notes(written.notes)
