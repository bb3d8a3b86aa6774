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


_LABELS = Flag(
    "labels",
    "folders|FILE|.EXT",
    "Label each image by its folder, from a table or an array, or from the file of the same stem, such as .cls.",
)
_LABEL_COLUMN = Flag("label_column", "COLUMN", "The table's column of labels: a heading, or a number from 0.")
_NAME_COLUMN = Flag("name_column", "COLUMN", "The table's column of images, where that is not evident.")
_TARGETS = Flag("targets", "A,B", "Write these columns of the table as float32 targets.")

# A row is a module of this package and its flags. If any is given, the module's `create(listing, **flags)` is called
# with those that are, and gives a Field or None.
FIELDS: dict[str, tuple[Flag, ...]] = {
    "labels": (
        _LABELS,
        _LABEL_COLUMN,
        _NAME_COLUMN,
        Flag("classes", "FILE", "Fix the class order: one name to a line, a count, or an earlier output."),
        Flag("onehot", None, "Write labels as float32 one-hot rows."),
        Flag("multi", "SEP", "A cell holds several labels, separated by SEP. They become float32 multi-hot rows."),
        _TARGETS,
    ),
    "masks": (
        Flag("masks", "DIR", "Index masks with the images' names. They get the same geometry."),
        Flag("mask_suffix", "TEXT", "What a mask's name has more: _mask pairs a.png with a_mask.png."),
        Flag("mask_pad_value", "N", "The index for padding in masks. Default: 255."),
    ),
}

FLAGS = {flag.name: flag for flags in FIELDS.values() for flag in flags}


def create_fields(listing: "Listing", flags: Mapping[str, Any]) -> "list[Field]":
    """The fields that these flags ask for. None and False mean not given."""
    if unknown := flags.keys() - FLAGS.keys():
        raise UsageError(f"unknown option {min(unknown)!r}.")
    given = {name: value for name, value in flags.items() if value is not None and value is not False}
    fields = []
    for module, declared in FIELDS.items():
        if own := {flag.name: given[flag.name] for flag in declared if flag.name in given}:
            fields.append(import_module(f"imgconv.fields.{module}").create(listing, **own))
    return list(filter(None, fields))
