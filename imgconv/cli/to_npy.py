from typing import TYPE_CHECKING, Any

import click

from imgconv.cli import console, options, recipe_options
from imgconv.cli.options import path, section, switch, value, word
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError, byte_size, counted, listed
from imgconv.fields import table
from imgconv.recipe import Recipe
from imgconv.recipe.fields import FLAGS as RECIPE_FLAGS

if TYPE_CHECKING:
    from imgconv.pipeline.report import Report

_MOST_SKIPS_SHOWN = 20


def _field_option(flag: table.Flag) -> options.Decorator:
    name = table.spelled(flag.name)
    if flag.metavar is None:
        return switch(name, flag.help)
    return (path if any(word in flag.metavar for word in ("FILE", "DIR", "PATH")) else value)(
        name, flag.metavar, flag.help
    )


_fields = section("Labels, masks and boxes", *map(_field_option, table.FLAGS.values()))

_inputs = section(
    "Choosing and ordering the images",
    value("--split", "NAME=SHARE,...", "Divide the images, as in train=80,val=20. OUT needs {split} in its name."),
    value("--group-column", "COLUMN", "With --split, keep the rows that agree in this column in one part."),
    switch("--shuffle", "Write the images in a repeatable random order."),
    value("--sample", "N", "Keep a repeatable random N of the files."),
    value("--seed", "S", "For --split, --shuffle and --sample. Default: 0."),
    value("--where", "COLUMN=VALUE", "Keep only these rows of the table. It may be repeated.", multiple=True),
    value("--name-column", "COLUMN", "The table's column of images: a heading, or a number from 0."),
    path("--root", "DIR", "The folder that a table's paths start from. Default: the table's own."),
    path("--files-from", "FILE", "Read inputs from a list, one to a line."),
    word("--on-error", choices.ON_ERROR, "At a bad file: stop (default), or skip it and name it."),
    value("--max-errors", "N|P%", "Skip bad files, but fail past this many."),
    value("--max-pixels", "N", f"Refuse to hold more pixels of one image. Default: {choices.MAX_PIXELS}."),
)

_writing = section(
    "Writing",
    switch("--dry-run", "Report the count, shape and size, and write nothing."),
    word("--format", choices.TENSOR_FORMATS, "Of a folder's files, or of stdout. Default: npy."),
    switch("--compress", "Deflate a .npz."),
    switch("--no-manifest", "Write no manifest."),
    path("--list", "FILE", "List a folder's files in FILE.", "list_file"),
    options.fsync,
)

_builds = section(
    "Builds and clusters",
    switch("--incremental", "Convert only what has changed, and copy the rest."),
    path("--depfile", "FILE", "Write a rule over every input, for Make or Ninja."),
    word("--depfile-format", ("make", "ninja"), "Default: ninja in a folder that has a build.ninja, else make."),
    value("--shard-size", "N", "Write one shard for every N input files, and an index."),
    value("--part", "K/N", "Write only the Kth of N shares of the shards, from 1."),
    value("--scheduler", "ADDRESS", "Write the shards on a Dask cluster that you trust."),
    value("--memory", "MB", f"For images in flight, whatever -j is. Default: {choices.MEMORY_MB}."),
)


@options.command("to-npy")
@click.argument("inputs", nargs=-1, metavar="INPUT...", type=options.PATH)
@options.output("x.npy, x.npz, x.safetensors, x.raw, x.bin, x.h, a folder/, a URL, or - for stdout.", required=True)
@options.every_command
@recipe_options.recipe
@_fields
@_inputs
@_writing
@_builds
def command(inputs: tuple[str, ...], output: str, as_json: bool, quiet: bool, no_manifest: bool, **flags: Any) -> None:
    """Convert images to a tensor.

    INPUT is an image, a folder, a quoted glob, a .zip or .tar[.gz], a table (CSV, JSON Lines, Parquet), a
    tensor, a URL, or - for one image on stdin. With no flags the result is float32 NCHW RGB in 0..1, as
    torchvision's ToTensor gives.

    \b
      imgconv to-npy photos/ --size 224 -o photos.npy
      imgconv to-npy photos/ --like hf:google/vit-base-patch16-224 -o vit.npy
      imgconv to-npy tree/ --size 224 --labels folders --split train=80,val=20 -o 'data/{split}.npz'
      imgconv to-npy images/ --boxes annotations.json --preset yolo -o det.npz
    """
    from imgconv.api.convert import convert
    from imgconv.api.like import resolve_recipe

    console.check_stdout(output, as_json)
    given = {name: value for name, value in flags.items() if value is not None}
    if given.get("on_error") == "stop" and "max_errors" in given:
        raise UsageError("--max-errors skips bad files, which --on-error stop forbids. Drop one.")
    like = resolve_recipe(**{name: given.pop(name, None) for name in ("preset", "like", "backend", *RECIPE_FLAGS)})
    with console.progress(quiet) as advance:
        report = convert(inputs, output, like, manifest=not no_manifest, progress=advance, **given)
    _name_skipped(report.skipped)  # even with -q: a file is never dropped in silence
    if as_json:
        console.print_json(report)
    if not quiet:
        _summarise(report, like.recipe)


def _name_skipped(skipped: list[dict[str, str]]) -> None:
    for entry in skipped[:_MOST_SKIPS_SHOWN]:
        console.warn("skipped", f"{entry['name']}: {entry['reason']}")
    if more := len(skipped[_MOST_SKIPS_SHOWN:]):
        console.warn("skipped", f"{counted(more, 'more file')}; the manifest and --json name them all")


def _summarise(report: "Report", recipe: Recipe) -> None:
    lead = "would write" if report.dry_run else "up to date" if report.up_to_date else "wrote"
    what = counted(report.count, "patch", "patches") if recipe.patch else counted(report.count, "image")
    if report.count:
        shape = "mixed shapes" if report.shape is None else str(report.shape)
        what += f", {shape} {report.dtype or 'mixed types'} {report.layout}, {_values(report, recipe)}"
        what += f", {byte_size(report.bytes)}"
    console.done(lead, f"{'stdout' if report.output == '-' else report.output}: {what}")
    for name, part in (report.splits or {}).items():
        classes = f": {_counts(part['class_counts'])}" if any((part["class_counts"] or {}).values()) else ""
        console.done(f"  {name}", f"{part['count']:,} in {part['output']}{classes}")
    notes = []
    if report.reused and not report.up_to_date:
        notes.append(f"converted {counted(report.converted, 'file')} and kept {report.reused:,} from before")
    if report.skipped:
        notes.append(f"skipped {counted(len(report.skipped), 'file')}")
    if report.class_counts:
        classes = counted(len(report.class_counts), "class", "classes")
        notes.append(f"{classes}, in order: {_counts(report.class_counts)}")
    console.notes([*notes, *report.notes])


def _values(report: "Report", recipe: Recipe) -> str:
    color = report.color.upper() if report.color[:3] in ("rgb", "bgr") else report.color
    if report.losses.keys() & {"numbers", "outside"}:
        values = "with no fixed range"
    else:
        values = f"in {notation.spell(report.range, '..')}" if report.range else "as stored"
    if recipe.mean or recipe.std or recipe.bias or recipe.divisor:
        values += ", then normalised"
    return f"{color} {values}{', then quantised' if recipe.quantize else ''}"


def _counts(class_counts: dict[str, int]) -> str:
    return listed([f"{name} ({count:,})" for name, count in class_counts.items()], 20)
