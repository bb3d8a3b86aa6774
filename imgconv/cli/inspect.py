from typing import Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import switch, value
from imgconv.core import choices

_gate = options.section(
    "Checks that exit with 1",
    switch("--strict", "Any warning, unreadable image or duplicate fails."),
    value("--expect-shape", "LIST", "The shape must be this. -1 matches any length."),
    options.word("--expect-dtype", choices.STORED_DTYPES, "The type must be this."),
    value("--expect-range", "LO:HI", "Every value must be within this."),
    switch("--expect-finite", "There must be no NaN or infinity."),
)
_MOST_FAILURES = 20
_GATES = ("strict", "expect_shape", "expect_dtype", "expect_range", "expect_finite")


@options.command("inspect")
@options.hide("--range", "--scope", "--cmap", "--argmax", "--depth")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=options.PATH)
@value("--values", "INDEX", "Print these numbers, such as 0,:,:2,:2.")
@switch("--stats", "For images: the mean and std of each channel, as flags for to-npy. It follows --color.")
@options.every_command
@_gate
@view_options.reading
def command(paths: tuple[str, ...], as_json: bool, quiet: bool, **flags: Any) -> None:
    """Describe tensors or image folders, and say what looks wrong.

    For bare bytes with no --shape, it lists the ways of reading them that give a picture.

    \b
      imgconv inspect dump.npy
      imgconv inspect unknown.bin
      imgconv inspect photos/ --stats --strict
      imgconv inspect train.npz -q --expect-shape -1,3,224,224 --expect-finite
    """
    from imgconv.api.inspect import inspect

    is_shown = not as_json and not (quiet and any(flags[name] for name in _GATES))
    with console.progress(quiet) as advance:
        inspection = inspect(paths, thumbnails=is_shown and console.is_terminal(), progress=advance, **flags)
    if as_json:
        console.print_json(inspection)
    elif is_shown:
        from imgconv.cli.findings import show

        show(inspection)
    if not quiet:
        console.notes(inspection.notes)
    for failure in inspection.failures[:_MOST_FAILURES]:
        console.error(failure if failure.endswith("?") else f"{failure}.")
    if len(inspection.failures) > _MOST_FAILURES:
        console.error(f"and {len(inspection.failures) - _MOST_FAILURES:,} more, which --json lists.")
    click.get_current_context().exit(1 if inspection.failures else 0)
