"""The fields and their flags. `--help` reads this, so a field's own module is imported only when it is asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from imgconv.core.errors import UsageError

if TYPE_CHECKING:
    from imgconv.fields.field import Field
    from imgconv.sources.listing import Listing


class Flag(NamedTuple):
    name: str
    """As a keyword: `mask_suffix` is `--mask-suffix`."""
    metavar: str | None
    """None for a switch."""
    help: str


class Row(NamedTuple):
    module: str
    """In this package. Its `create(listing, **flags)` gets the row's flags that were given, and gives Fields."""
    asked_by: tuple[str, ...]
    """Any of these flags brings the field in."""
    flags: tuple[Flag, ...]
    inherits: tuple[str, ...] = ()
    """The flags that `--like` fills in from an earlier output."""


_CLASSES = Flag("classes", "FILE", "Fix the class order: one name to a line, a count, or an earlier output.")

# A flag that two rows have goes to the first that is asked for.
FIELDS = (
    Row(
        "labels",
        ("labels", "label_column", "targets"),
        (
            Flag(
                "labels",
                "folders|FILE|.EXT",
                "Label images by folder, from a table or an array, or from a.EXT beside a.jpg.",
            ),
            Flag("label_column", "COLUMN", "The table's column of labels: a heading, or a number from 0."),
            _CLASSES,
            Flag("onehot", None, "Write labels as float32 one-hot rows."),
            Flag("multi", "SEP", "A cell holds several labels, with SEP between. They become float32 multi-hot rows."),
            Flag("targets", "A,B", "Write these columns of the table as float32 targets."),
        ),
        inherits=("classes",),
    ),
    Row(
        "masks",
        ("masks", "mask_suffix"),
        (
            Flag("masks", "DIR", "Index masks with the images' names. They get the same geometry."),
            Flag("mask_suffix", "TEXT", "What a mask's name has more: _mask pairs a.png with a_mask.png."),
            Flag("mask_pad_value", "N", "The index for padding in masks. Default: 255."),
        ),
    ),
    Row(
        "boxes",
        ("boxes",),
        (
            Flag("boxes", "PATH", "A COCO JSON file, a YOLO data.yaml or labels folder, or a VOC folder."),
            _CLASSES,
            Flag("box_classes", "FILE", "As --classes, for the boxes of images that also have labels."),
            Flag("crowd", "drop|keep", "COCO's crowd boxes. Default: drop."),
            Flag("difficult", "keep|drop", "VOC's difficult boxes. Default: keep."),
        ),
        inherits=("box_classes",),
    ),
)

FLAGS = {flag.name: flag for row in FIELDS for flag in row.flags}


def spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def create_fields(listing: "Listing", flags: Mapping[str, Any], earlier: Mapping[str, Any]) -> "list[Field]":
    """The fields that the flags ask for. None and False mean not given. `earlier` is what `--like` found."""
    given = {name: value for name, value in flags.items() if value is not None and value is not False}
    asked = []
    for row in FIELDS:
        if given.keys() & row.asked_by:
            names = [flag.name for flag in row.flags]
            own = {name: earlier[name] for name in row.inherits if earlier.get(name)}
            asked.append((row, own | {name: given.pop(name) for name in names if name in given}))
    for name in given:
        if name not in FLAGS:
            raise UsageError(f"unknown option {name!r}.")
        wanted = [spelled(row.asked_by[0]) for row in FIELDS if FLAGS[name] in row.flags]
        raise UsageError(f"{spelled(name)} needs {' or '.join(wanted)}.")
    return [
        field for row, own in asked for field in import_module(f"imgconv.fields.{row.module}").create(listing, **own)
    ]
