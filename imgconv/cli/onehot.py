from typing import Any

import click

from imgconv.cli import console, options
from imgconv.cli.options import value
from imgconv.core import choices
from imgconv.core.errors import UsageError, counted, listed


@options.command("onehot")
@click.argument("labels", required=False, type=options.PATH)
@options.output("x.npy, x.npz, x.safetensors, x.raw, x.h, or - for .npy on stdout. Default: print the rows.")
@value("--values", "LIST", "The labels themselves, such as 2,0,1.")
@value("--column", "COLUMN", "The CSV column of labels: a heading, or a number from 0.")
@options.path("--classes", "N|FILE", "A count, one name to a line, or an earlier output. Default: those that occur.")
@options.word("--dtype", choices.STORED_DTYPES, "{}. Default: float32.", default="float32")
@value("--smoothing", "S", "Spread this share evenly over all classes.", default="0")
@value("--ignore", "LABEL", "A label, such as 255 or -1, that gives a row of zeros.")
@value("--multi", "SEP", "Each item has several labels, separated by SEP.")
@value(
    "--layout",
    "NAME",
    "For masks: nchw (default), nhwc, chw or hwc. With it or --ignore, subfolders hold masks, not classes.",
)
@options.switch("--decode", "The other way: one-hot rows or scores to labels.")
@options.fsync
@options.every_command
def command(
    labels: str | None,
    output: str | None,
    values: str | None,
    decode: bool,
    as_json: bool,
    quiet: bool,
    fsync: bool,
    **flags: Any,
) -> None:
    """Turn labels into one-hot rows, or back.

    LABELS is a text or CSV file, a .npy, a folder of class folders, index masks, or - for stdin. Whole
    numbers are indices. Other labels are names, in code-point order as in torchvision and Keras.

    \b
      imgconv onehot --values 2,0,1
      imgconv onehot train.csv --column species --smoothing 0.1 -o y.npy
      imgconv onehot masks/ --classes 21 --ignore 255 -o targets.npy
    """
    if (labels is None) == (values is None) or (decode and labels is None):
        raise UsageError("give either LABELS or --values." if not decode else "--decode needs a file of scores.")
    console.check_stdout(output, as_json)
    from imgconv.api.onehot import read_labels

    result = read_labels(labels if values is None else values.split(","), decode=decode, **flags)
    if output:
        result.write(output, fsync)
    if as_json:
        console.print_json({"output": output, **result.summary(), **({} if output else result.contents())})
    elif not output:
        for line in result.lines():
            console.say(line)
    if not quiet:
        summary = result.summary()
        if output:
            console.done("wrote", f"{'stdout' if output == '-' else output}: {summary['shape']} {summary['dtype']}")
        order = f"{counted(len(summary['classes']), 'class', 'classes')}, in order: {listed(summary['classes'], 20)}"
        console.notes([order, *summary["notes"]])
