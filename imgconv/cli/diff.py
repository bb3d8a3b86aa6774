from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from imgconv.cli import console, options, view_options
from imgconv.cli.options import value, word
from imgconv.core import choices
from imgconv.core.errors import counted, listed

if TYPE_CHECKING:
    from imgconv.diagnose.difference import Difference

_MOST_LAYERS = 500
_NEARLY = {
    "precision": "reproduced, but for rounding, by:",
    "layout": "its bytes, but not its shape, are reproduced by:",
}

_tolerance = options.section(
    "What counts as equal",
    value("--atol", "X", "Values within atol + rtol * |B| count as equal. Default: 0."),
    value("--rtol", "X", "The share of |B| that is allowed. Default: 0."),
    value("--min-cosine", "X", "The least cosine similarity, such as 0.999. Alone, it replaces --atol and --rtol."),
)
_side_a = options.section(
    "Reading A",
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
@options.hide("--jobs", "--depth", "--scope")
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.output("Save A, B and a heat map side by side, as an image file.")
@options.every_command
@_tolerance
@view_options.reading
@_side_a
def command(a: str, b: str, as_json: bool, quiet: bool, jobs: int | None, **flags: Any) -> None:
    """Compare two tensors, and name the cause of a difference.

    Two folders, or two files of many arrays, are compared layer by layer. Given an image and a tensor, it
    finds the to-npy flags that turn one into the other. As with cmp, the exit code is 0 for equal, 1 for
    different and 2 for trouble.

    --key, --shape, --dtype, --layout and --quantize describe B. Bare bytes borrow the other side's shape
    and type. --color, --range, --cmap and --argmax are for the picture that -o saves.

    \b
      imgconv diff python.npy cpp.bin
      imgconv diff torch_layers/ onnx_layers/ --min-cosine 0.999
      imgconv diff cat.jpg model_input.npy
    """
    from imgconv.api.diff import diff

    console.check_stdout(flags["output"], as_json)
    difference = diff(a, b, **flags)
    if as_json:
        console.print_json(difference)
    elif not quiet and flags["output"] != "-":
        for line in (*_table(difference), *_verdict(difference), *_measures(difference), *_causes(difference)):
            console.say(line)
    if not quiet:
        console.notes(difference.notes)
    click.get_current_context().exit(0 if difference.equal else 1)


def _table(difference: "Difference") -> Iterator[str]:
    if not difference.layers:
        return
    rows = [("layer", "shape", "cosine", "largest error", "")]
    for layer in difference.layers[:_MOST_LAYERS]:
        measures = ("-", "-") if layer.cosine is None else (f"{layer.cosine:.6f}", f"{layer.max_abs:.3g}")
        verdict = "" if layer.equal else "differs" if layer.cosine is not None else "differs in shape"
        rows.append((console.printable(layer.name), str(layer.shape), *measures, verdict))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if len(difference.layers) > _MOST_LAYERS:
        yield f"and {len(difference.layers) - _MOST_LAYERS:,} more in --json"
    if difference.top1_agreement is not None:
        yield f"top-1 agreement of the class scores: {100 * difference.top1_agreement:.4g}%"


def _verdict(difference: "Difference") -> Iterator[str]:
    kinds = [f"{dtype} {shape}" for dtype, shape in zip(difference.dtypes, difference.shapes, strict=True)]
    kind = kinds[0] if kinds[0] == kinds[1] else f"A is {kinds[0]}, B is {kinds[1]}"
    if difference.flags is not None:
        near = _NEARLY.get(" ".join(difference.causes), "not reproduced; the nearest is:")
        yield "reproduced by:" if difference.equal else near
        yield "  " + console.shell_words(
            ["imgconv", "to-npy", str(difference.image), *difference.flags, "-o", "out.npy"]
        )
    elif difference.layers:
        count = counted(len(difference.layers), "array")
        yield f"equal: {count}" if difference.equal else f"different: the first is {difference.first_different}"
        if difference.max_abs or difference.causes:
            yield f"{difference.layer}: {kind}"
    else:
        yield f"{'equal' if difference.equal else 'different'}: {kind}"


def _measures(difference: "Difference") -> Iterator[str]:
    if difference.differing and not difference.equal:
        share = f"{100 * difference.differing / difference.total:.3g}%"
        count = f"{difference.differing:,} of {difference.total:,}"
        yield f"  {count} values differ ({share}), the first at {difference.first}"
    if difference.max_abs:
        largest = f"largest error {difference.max_abs:.6g} at {difference.worst}"
        yield f"  {largest}, mean error {difference.mean_abs:.6g}, cosine {difference.cosine:.6f}"
    if difference.samples:
        yield f"  in samples {listed(difference.samples, 10)}"
    if difference.top1_agreement is not None and difference.max_abs and not difference.layers:
        yield f"  top-1 agreement {100 * difference.top1_agreement:.4g}%"


def _causes(difference: "Difference") -> Iterator[str]:
    for cause, words in zip(difference.causes, difference.explanations, strict=True):
        yield f"{cause}: {words}"
    is_shown = difference.first_different in (None, difference.layer)
    if not difference.equal and not difference.causes and difference.differing != 0 and is_shown:
        yield "No known mistake explains the difference."
