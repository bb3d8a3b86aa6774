"""The keys of a manifest's JSON, their types, and what they must agree on. docs/formats.md describes each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from imgconv.core import choices, layouts

PER_SAMPLE = (
    *("names", "sizes", "scales", "offsets", "whites", "pages", "labels", "image_shapes", "paths"),
    *("source_bytes", "orientations", "patches", "input_ranges"),
)

Number = int | float  # so that each is written back as it was read


class ArrayInfo(TypedDict):
    """One of an output's arrays. Where a folder's files differ in type or shape, that one is None."""

    dtype: str | None
    row_shape: list[int] | None
    index: str | None
    """For a ragged array, the array that gives each row's sample."""


def has_files(name: str, info: ArrayInfo) -> bool:
    """Whether a folder has a file of this array for each sample. Its manifest holds plain class numbers."""
    return info["index"] != name and not (name == "labels" and info["row_shape"] == [])


@dataclass
class Document:
    """A manifest as JSON holds it. msgspec checks a file against these types."""

    recipe: Any
    shape: list[int] | None = None
    dtype: str | None = None
    layout: str = "nchw"
    image_shape: Sequence[int] | None = None
    names: list[str] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    scales: list[tuple[Number, Number]] = field(default_factory=list)
    offsets: list[tuple[Number, Number]] = field(default_factory=list)
    whites: list[Number | None] = field(default_factory=list)
    pages: list[int] | None = None
    labels: list[int] | None = None
    image_shapes: list[Sequence[int]] | None = None
    paths: list[str] | None = None
    classes: list[str] | None = None
    skipped: list[dict[str, str]] = field(default_factory=list)
    shard: dict[str, Any] | None = None
    source_bytes: list[int] | None = None
    orientations: list[int] | None = None
    patches: list[tuple[int, int, int, int]] | None = None
    input_ranges: list[Sequence[Sequence[Number]] | None] | None = None
    alpha: bool | None = None
    box_classes: list[str] | None = None
    target_names: list[str] | None = None
    split: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """What a field keeps about itself, under its name."""
    arrays: dict[str, ArrayInfo] = field(default_factory=dict)
    """The main one comes first. The writer fills this in, and `files`."""
    files: dict[str, dict[str, Any]] = field(default_factory=dict)


def check_agreement(document: Document) -> None:
    """What types cannot say."""
    lists = {key: getattr(document, key) for key in PER_SAMPLE if document.recipe}
    classes = len(document.classes or ())
    images = [shape for shape in (document.image_shape, *(document.image_shapes or ())) if shape is not None]
    valid = {
        "shape": all(length >= 0 for length in document.shape or ()),
        "image_shape": all(len(shape) == len(layouts.ImageShape._fields) and min(shape) >= 0 for shape in images),
        "layout": document.layout in choices.LAYOUTS,
        "dtype": document.dtype in (None, *choices.STORED_DTYPES),
        "bias": not (isinstance(document.recipe, dict) and isinstance(document.recipe.get("bias"), str)),  # a file
        "whites": all(white is None or white > 0 for white in document.whites),
        "labels": all(-1 <= label < classes for label in document.labels or ()),
        "skipped": all({"name", "reason"} <= entry.keys() for entry in document.skipped),
        "arrays": all(
            info["dtype"] in (None, *choices.STORED_DTYPES) and info["index"] in (None, *document.arrays)
            for info in document.arrays.values()
        ),
        "files": all(isinstance(mark.get("size"), int) for mark in document.files.values()),
    }
    wrong = [key for key, is_valid in valid.items() if not is_valid]
    wrong += [key for key, values in lists.items() if values is not None and len(values) != len(document.names)]
    if wrong:
        raise ValueError(f"its {wrong[0]!r} is not valid")
