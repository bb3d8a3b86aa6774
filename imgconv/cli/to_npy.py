from typing import TYPE_CHECKING, Any

import click

from imgconv.cli import console, options, recipe_options
from imgconv.cli.options import path, switch, value, word
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError, byte_size, counted, listed

if TYPE_CHECKING:
    from imgconv.pipeline.report import Report

_dataset = options.group(
    path("--files-from", "FILE", "Read inputs from a list, one to a line."),
    path("--labels", "folders|FILE", "Label each image by its folder, or from a CSV, TSV or `name label` list."),
    path("--classes", "FILE", "Fix the class order: one name to a line, a count, or an earlier output."),
    switch("--onehot", "Write labels as float32 one-hot rows."),
    value("--name-column", "COLUMN", "The label file's column of image names: a heading, or a number from 0."),
    value("--label-column", "COLUMN", "Its column of labels."),
    path("--masks", "DIR", "Index masks with the images' names. They get the same geometry, padded with 255."),
    value("--sample", "N", "Keep a repeatable random N of the files."),
    value("--seed", "S", "For --sample. Default: 0."),
    word("--on-error", choices.ON_ERROR, "At a bad file: stop (default), or skip it and name it."),
    value("--max-errors", "N|P%", "Skip bad files, but fail past this many."),
    value("--max-pixels", "N", f"Refuse larger images. Default: {choices.MAX_PIXELS}."),
)

_writing = options.group(
    word("--format", choices.TENSOR_FORMATS, "Of a folder's files, or of stdout. Default: npy."),
    switch("--compress", "Deflate a .npz."),
    switch("--no-manifest", "Write no manifest."),
    path("--list", "FILE", "List a folder's files in FILE.", "list_file"),
    options.fsync,
    switch("--dry-run", "Report the count, shape and size, and write nothing."),
    path("--depfile", "FILE", "Write a Make rule over every input."),
    switch("--incremental", "Convert only what has changed, and copy the rest."),
    value("--shard-size", "N", "Write one shard for every N input files, and an index."),
    value("--part", "K/N", "Write only the Kth of N shares of the shards, from 1."),
    value("--scheduler", "ADDRESS", "Write the shards on a Dask cluster that you trust."),
    value("--memory", "MB", f"For images in flight, whatever -j is. Default: {choices.MEMORY_MB}."),
)


@options.command("to-npy")
@click.argument("inputs", nargs=-1, metavar="INPUT...", type=options.PATH)
@options.output("x.npy, x.npz, x.safetensors, x.raw, x.bin, x.h, a folder/ or - for stdout.", required=True)
@recipe_options.recipe
@_dataset
@_writing
@options.every_command
def command(inputs: tuple[str, ...], output: str, as_json: bool, quiet: bool, **flags: Any) -> None:
    """Convert images to a tensor.

    INPUT is a file, a folder, a quoted glob, a .zip or .tar[.gz], or - for one image on stdin. With no
    flags the result is float32 NCHW RGB in 0..1, as torchvision's ToTensor gives.

    \b
      imgconv to-npy photos/ --size 224 -o photos.npy
      imgconv to-npy val/ --preset imagenet --labels folders -o val.npz
      imgconv to-npy stack.tif --pages depth --color gray -o volume.npy
    """
    from imgconv.api.convert import convert
    from imgconv.recipe import Recipe

    console.check_stdout(output, as_json)
    given = {name: value for name, value in flags.items() if value is not None}
    fields = {name: given.pop(name) for name in Recipe.__dataclass_fields__ if name in given}
    preset, like = given.pop("preset", None), given.pop("like", None)
    sources = [fields["bias"]] if fields.get("bias", "").lower().endswith(".npy") else []
    if given.get("on_error") == "stop" and "max_errors" in given:
        raise UsageError("--max-errors skips bad files, which --on-error stop forbids. Drop one.")
    if preset and like:
        raise UsageError("give --preset or --like, not both.")
    if like:
        from imgconv.api.like import read_like

        earlier = read_like(like)
        recipe = earlier.recipe.replace(**fields)
        sources += [like, str(earlier.file)]
        if earlier.classes and "labels" in given:
            given.setdefault("classes", earlier.classes)
    else:
        recipe = Recipe.preset(preset, **fields) if preset else Recipe(**fields)
    given["manifest"] = not given.pop("no_manifest")
    with console.progress(quiet) as advance:
        report = convert(inputs, output, recipe, depends_on=sources, progress=advance, **given)
    for entry in report.skipped:  # even with -q: a file is never dropped in silence
        console.warn("skipped", f"{entry['name']}: {entry['reason']}")
    if as_json:
        console.print_json(report)
    if not quiet:
        _summarise(
            report,
            standardised=bool(recipe.mean or recipe.std or recipe.bias),
            quantized=bool(recipe.quantize),
        )


def _summarise(report: "Report", standardised: bool, quantized: bool) -> None:
    values = f"in {notation.spell(report.range, '..')}" if report.range else "as stored"
    values += ", then normalised" * standardised + ", then quantised" * quantized
    shape = "mixed shapes" if report.shape is None else str(report.shape)
    color = report.color.upper() if report.color[:3] in ("rgb", "bgr") else report.color
    lead = "would write" if report.dry_run else "up to date" if report.up_to_date else "wrote"
    what = counted(report.count, "image")
    if report.count:
        what += (
            f", {shape} {report.dtype or 'mixed types'} {report.layout}, {color} {values}, {byte_size(report.bytes)}"
        )
    console.done(lead, f"{'stdout' if report.output == '-' else report.output}: {what}")
    notes = []
    if report.reused and not report.up_to_date:
        notes.append(f"converted {counted(report.converted, 'file')} and kept {report.reused:,} from before")
    if report.skipped:
        notes.append(f"skipped {counted(len(report.skipped), 'file')}")
    if report.class_counts:
        counts = [f"{name} ({count:,})" for name, count in report.class_counts.items()]
        notes.append(f"{counted(len(counts), 'class', 'classes')}, in order: {listed(counts, 20)}")
    console.notes([*notes, *report.notes])
