from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import switch, value
from imgconv.core import choices


@options.command("inspect")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=options.PATH)
@value("--values", "INDEX", "Print these numbers, such as 0,:,:2,:2.")
@switch("--stats", "For images: the mean and std of each channel, as flags for to-npy.")
@value("--expect-shape", "LIST", "Exit 1 unless the shape is this. -1 matches any length.")
@options.word("--expect-dtype", choices.STORED_DTYPES, "Exit 1 unless the type is this.")
@value("--expect-range", "LO:HI", "Exit 1 unless every value is within this.")
@switch("--expect-finite", "Exit 1 if there is a NaN or an infinity.")
@view_options.reading
@options.every_command
def command(
    paths: tuple[str, ...],
    values: str | None,
    stats: bool,
    as_json: bool,
    quiet: bool,
    jobs: int | None,
    **flags: Any,
) -> None:
    """Describe tensors or image folders, and say what looks wrong.

    \b
      imgconv inspect dump.npy
      imgconv inspect photos/ --stats
      imgconv inspect train.npz -q --expect-shape -1,3,224,224 --expect-finite
    """
    from imgconv.api.inspect import Expectations, examine
    from imgconv.view.reading import Reading

    expected = Expectations.parse(*(flags.pop(f"expect_{name}") for name in ("shape", "dtype", "range", "finite")))
    how = Reading.parse(**flags)
    with console.progress(quiet) as advance:
        found, tensors = examine(list(paths), how, expected, stats, values, jobs, advance)
    if as_json:
        console.print_json(found)
    elif not (quiet and expected != Expectations()):
        from imgconv.cli.findings import show

        show(found, tensors, how.view)
    if not quiet:
        console.notes(found.notes)
    for failure in found.failures:
        console.error(f"{failure}.")
    click.get_current_context().exit(1 if found.failures else 0)
