from functools import partial
from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import path, section, switch, value, word
from imgconv.core.errors import counted
from imgconv.view import words


@options.command("grid")
@options.hide("--depth")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=options.PATH)
@section(
    "Output",
    options.output("An image file, or - for PNG on stdout. Default: draw in the terminal."),
    value("--title", "TEXT", "A line above the mosaic."),
    value("--cols", "N", "Tiles in a row. Default: ceil(sqrt(N))."),
    view_options.overwrite,
    options.fsync,
)
@section(
    "On the tiles",
    path("--overlay", "MAP", "Lay masks, class scores or a heat map over the pictures."),
    value("--opacity", "0..1", "Of the overlay. Default: 0.5."),
    path("--predictions", "LOGITS", "Caption each tile with its top class, and mark the wrong ones."),
    path("--classes", "FILE", "Class names, one to a line, for the legend and the predictions."),
    path(
        "--captions",
        "KIND|FILE",
        f"{', '.join(words.CAPTIONS)}, or a file with a line for each sample. auto is the label, else the name.",
    ),
    switch("--no-boxes", "Leave out the boxes that are stored with the samples."),
)
@view_options.drawing
@section(
    "Arrangement",
    value("--rows", "N", "Rows of tiles."),
    value("--tile", "WxH", "Fit each picture into this size."),
    word("--fit", words.FITS, "How: {}. Default: pad."),
    value("--zoom", "N", "Enlarge by a whole factor, with hard edges. Tiny tiles are enlarged by default."),
    value("--gap", "PIXELS", "Between the tiles and round them. Default: 2."),
    value("--background", "COLOR", "Default: white."),
    path("--font", "FILE", "A TrueType font, for scripts other than Latin, Greek and Cyrillic."),
    value("--max-tiles", "N", f"Draw no more than this. Default: {words.MAX_TILES}.", default=str(words.MAX_TILES)),
)
@options.every_command
def command(inputs: tuple[str, ...], output: str | None, as_json: bool, quiet: bool, **flags: Any) -> None:
    """Draw tensors, images or folders as one mosaic.

    Tensors of equal length, and folders whose names match, stand side by side with one row per sample. There
    --argmax, --cmap and --range apply to the maps, and leave the pictures as they are. An input may end in
    flags of its own, as in 'depth.npy[cmap=viridis,range=0:10]'.

    \b
      imgconv grid batch.npy --title "Epoch 3" -o batch.png
      imgconv grid features.npy --cmap viridis -o features.png
      imgconv grid input.npy truth.npy logits.npy --argmax -o review.png
      imgconv grid photos.npy --overlay cam.npy --predictions logits.npy -o cam.png
    """
    from imgconv.api.write_grid import write_grid

    console.check_stdout(output, as_json)
    show = None
    if output is None and not as_json:
        from imgconv.cli.terminal import draw_sheet

        show = partial(draw_sheet, console.rich_console())
    drawn = write_grid(list(inputs), output, show=show, **flags)
    if as_json:
        console.print_json(drawn)
    if not quiet:
        if output is not None:
            tiles = f"{counted(drawn.tiles, 'tile')} in {counted(drawn.cols, 'column')}"
            console.done(
                "wrote", f"{'stdout' if output == '-' else drawn.output}: {tiles}, {drawn.width}x{drawn.height}"
            )
        console.notes(drawn.notes)
