from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import value, word
from imgconv.core.errors import counted
from imgconv.view import words

_LOOKS = ("cols", "rows", "gap", "background", "tile", "fit", "zoom", "title", "captions", "font")


@options.command("grid")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=options.PATH)
@options.output("An image file, or - for PNG on stdout. Default: draw in the terminal.")
@value("--cols", "N", "Tiles in a row. Default: ceil(sqrt(N)).")
@value("--rows", "N", "Rows of tiles.")
@value("--gap", "PIXELS", "Between the tiles and round them. Default: 2.")
@value("--background", "COLOR", "Default: white.")
@value("--tile", "WxH", "Fit each picture into this size.")
@word("--fit", words.FITS, "How: {}. Default: pad.")
@value("--zoom", "N", "Enlarge by a whole factor, with hard edges. Tiny tiles are enlarged by default.")
@value("--title", "TEXT", "A line above the mosaic.")
@word("--captions", words.CAPTIONS, "Under each tile: {}. auto is the label, else the name.")
@options.path("--font", "FILE", "A TrueType font, for scripts other than Latin, Greek and Cyrillic.")
@value(
    "--max-tiles",
    "N",
    f"Draw no more than this. Default: {words.MAX_TILES}.",
    default=str(words.MAX_TILES),
)
@view_options.reading
@options.fsync
@options.every_command
def command(
    inputs: tuple[str, ...],
    output: str | None,
    max_tiles: int,
    fsync: bool,
    as_json: bool,
    quiet: bool,
    jobs: int | None,
    **flags: Any,
) -> None:
    """Draw tensors, images or folders as one mosaic.

    Several tensors of equal length stand side by side, one row per sample. There --argmax and --cmap apply
    to the maps, and leave the pictures as they are.

    \b
      imgconv grid batch.npy --title "Epoch 3" -o batch.png
      imgconv grid features.npy --cmap viridis -o features.png
      imgconv grid input.npy truth.npy logits.npy --argmax -o review.png
    """
    from imgconv.api.grid import gather, write_grid
    from imgconv.view.mosaic import Style
    from imgconv.view.reading import Reading

    console.check_stdout(output, as_json)
    looks = {name: flags.pop(name) for name in _LOOKS}
    style = Style(**{name: look for name, look in looks.items() if look is not None})
    found = gather(list(inputs), Reading.parse(**flags), style, max_tiles, jobs)
    count, cols = len(found.sheet.tiles), style.columns(found.sheet)
    width = height = None
    if output is not None:
        width, height = write_grid(found, style, output, fsync)
    elif not as_json:
        from imgconv.cli.terminal import draw_sheet

        draw_sheet(console.rich_console(), found.sheet, style)
    if as_json:
        counts = {"tiles": count, "total": found.total, "cols": cols, "rows": -(-count // cols)}
        console.print_json({"output": output, **counts, "width": width, "height": height, "notes": found.notes})
    if not quiet:
        if output is not None:
            where = "stdout" if output == "-" else output
            console.done("wrote", f"{where}: {counted(count, 'tile')} in {counted(cols, 'column')}, {width}x{height}")
        console.notes(found.notes)
