from typing import TYPE_CHECKING, Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import value, word
from imgconv.core import choices
from imgconv.core.errors import listed

if TYPE_CHECKING:
    from imgconv.api.diff import Difference

_side_a = options.group(
    value("--a-key", "NAME", "--key for A."),
    value("--a-shape", "LIST", "--shape for A."),
    word("--a-dtype", choices.STORED_DTYPES, "--dtype for A."),
    value("--a-quantize", "SCALE,ZERO", "--quantize for A."),
    word("--a-layout", choices.LAYOUT_WORDS, "--layout for A."),
    value("--a-offset", "BYTES", "--offset for A."),
    value("--a-row-stride", "BYTES", "--row-stride for A."),
    word("--a-byte-order", choices.BYTE_ORDERS, "--byte-order for A."),
)


@options.command("diff")
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.output("Save A, B and a heat map side by side, as an image file.")
@value("--atol", "X", "Values within atol + rtol * |B| count as equal. Default: 0.", default="0")
@value("--rtol", "X", "Default: 0.", default="0")
@view_options.reading
@_side_a
@options.every_command
def command(a: str, b: str, as_json: bool, quiet: bool, jobs: int | None, **flags: Any) -> None:
    """Compare two tensors, and name the cause of a difference.

    Given an image and a tensor, find the to-npy flags that turn one into the other. --key, --shape, --dtype,
    --layout and --quantize describe B. Bare bytes borrow the other side's shape and type. As with cmp, the
    exit code is 0 for equal, 1 for different and 2 for trouble.

    \b
      imgconv diff python.npy cpp.bin
      imgconv diff cat.jpg model_input.npy
    """
    from imgconv.api.diff import diff
    from imgconv.view.reading import Reading

    console.check_stdout(flags["output"], as_json)
    found = diff(a, b, **flags)
    if as_json:
        console.print_json(found)
    elif not quiet and flags["output"] != "-":
        _describe(found, a if Reading.parse().is_image(a) else b)
    if not quiet:
        console.notes(found.notes)
    click.get_current_context().exit(0 if found.equal else 1)


def _describe(found: "Difference", image: str) -> None:
    kinds = [f"{dtype} {shape}" for dtype, shape in zip(found.dtypes, found.shapes, strict=True)]
    what = kinds[0] if kinds[0] == kinds[1] else f"A is {kinds[0]}, B is {kinds[1]}"
    if found.flags is not None:
        console.say("reproduced by:" if found.equal else "not reproduced; the nearest is:")
        console.say("  " + console.shell_words(["imgconv", "to-npy", image, *found.flags, "-o", "out.npy"]))
    else:
        console.say(f"{'equal' if found.equal else 'different'}: {what}")
    if found.differing:
        share = f"{found.differing:,} of {found.total:,} values differ ({100 * found.differing / found.total:.3g}%)"
        console.say(f"  {share}, the first at {found.first}")
    if found.max_abs:
        console.say(f"  largest error {found.max_abs:.6g} at {found.worst}, mean error {found.mean_abs:.6g}")
    if found.samples:
        console.say(f"  in samples {listed(found.samples, 10)}")
    for cause, words in zip(found.causes, found.explanations, strict=True):
        console.say(f"{cause}: {words}")
    if not found.equal and not found.causes and found.differing != 0:
        console.say("No known mistake explains the difference.")
