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
    result = (
        _decode(labels or "", output, as_json, flags) if decode else _encode(labels, values, output, as_json, flags)
    )
    if as_json:
        console.print_json({"output": output, **result})
    if not quiet:
        if output:
            console.done("wrote", f"{'stdout' if output == '-' else output}: {result['shape']} {result['dtype']}")
        order = f"{counted(len(result['classes']), 'class', 'classes')}, in order: {listed(result['classes'], 20)}"
        console.notes([order, *result["notes"]])


def _encode(
    labels: str | None, values: str | None, output: str | None, as_json: bool, flags: dict[str, Any]
) -> dict[str, Any]:
    from imgconv.fields.one_hot import prepare

    given = labels if values is None else [label.strip() for label in values.split(",")]
    keys = ("classes", "smoothing", "ignore", "multi", "dtype", "layout", "column")
    found = prepare(given, **{key: flags[key] for key in keys})
    classes = found.labels.classes
    result: dict[str, Any] = {
        "shape": found.shape,
        "dtype": found.dtype.name,
        "classes": classes,
        "notes": found.labels.notes,
    }
    result["class_counts"] = dict(zip(classes, found.counts, strict=True))
    if output:
        found.write(output, flags["fsync"])
    elif found.labels.item_shape:
        raise UsageError("masks are too large to print. Add -o onehot.npy.")
    elif as_json:
        result["values"] = found.array().astype(float).tolist()
    else:
        for block in found.blocks():
            for row in block.astype(float).tolist():
                console.say(" ".join(f"{number:g}" for number in row))
    return result


def _decode(labels: str, output: str | None, as_json: bool, flags: dict[str, Any]) -> dict[str, Any]:
    from imgconv.fields.scores import read_scores

    scores = read_scores(labels, flags["classes"], flags["ignore"], flags["layout"])
    result: dict[str, Any] = {"shape": scores.shape, "dtype": "int64", "classes": scores.classes, "notes": []}
    if output and flags["multi"]:
        raise UsageError("--decode --multi gives lists of labels, which are printed. Drop -o.")
    if output:
        scores.write(output, flags["fsync"])
    elif as_json:
        result["labels"] = list(scores.labels(flags["multi"]))
    else:
        for label in scores.labels(flags["multi"]):
            console.say(label)
    return result
