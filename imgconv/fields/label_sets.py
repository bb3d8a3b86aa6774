"""Labels from wherever `onehot` is given them, as class indices."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from imgconv.codecs.base import Wanted
from imgconv.codecs.pages import read_page
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError, ImgconvError, UsageError, counted
from imgconv.core.page import Array, is_float
from imgconv.core.text import PathLike
from imgconv.fields.classes import Where, as_number, check_index, encode
from imgconv.fields.labels import FolderLabels
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.listing import Listing
from imgconv.sources.source import open_source
from imgconv.sources.tables import LABEL_HEADINGS, Table, read_table
from imgconv.transform.onehot import IGNORED
from imgconv.transform.sample import Transform

_BLOCK = 1 << 20
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Rules:
    classes: list[str] | None = None
    ignore: str | None = None
    multi: str | None = None

    def ignores(self, label: str) -> bool:
        if self.ignore is None:
            return False
        number = as_number(self.ignore)
        return label == self.ignore or (number is not None and as_number(label) == number)


@dataclass
class LabelSet:
    count: int
    classes: list[str]
    blocks: Callable[[], Iterator[Array]]
    """Each is items x `item_shape` x labels per item, with IGNORED where there is none."""
    item_shape: tuple[int, ...] = ()
    batched: bool = True
    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)


def from_items(items: Sequence[Sequence[str]], rules: Rules, where: Where) -> LabelSet:
    """Each item has any number of labels, as text."""
    kept = [[label for label in item if not rules.ignores(label)] for item in items]
    owners = [position for position, item in enumerate(kept) for _ in item]
    if not owners and not rules.classes:
        raise ImgconvError("there are no labels, so the classes are not known.")
    indices, classes, notes = encode(
        [label for item in kept for label in item], rules.classes, lambda at: where(owners[at])
    )
    table = np.full((len(kept), max(map(len, kept), default=0) or 1), IGNORED, np.int64)
    table[owners, [place for item in kept for place in range(len(item))]] = indices
    return LabelSet(len(table), classes, lambda: iter([table]), notes=notes)


def split(cell: str, rules: Rules) -> list[str]:
    return [label.strip() for label in cell.split(rules.multi) if label.strip()] if rules.multi else [cell]


def from_table(path: PathLike, column: str | int | None, rules: Rules) -> LabelSet:
    table = read_table(path, within_cell=rules.multi if column is None else None, pairs=_is_position(column))
    if column is None and len(table.rows) == 1 and not rules.multi:  # all on one line, as `echo 2 0 1` gives
        cells = table.rows[0].cells
        cells = (
            cells[0].split() if len(cells) == 1 and all(as_number(c) is not None for c in cells[0].split()) else cells
        )
        table.rows = [table.rows[0]._replace(cells=[cell]) for cell in cells]
    chosen = _label_column(table, column)
    notes = _drop_header(table, chosen, rules)
    if table.rows and any(_TOTAL.fullmatch(cell) for at, cell in enumerate(table.rows[-1].cells) if at != chosen):
        notes.append(f"took line {table.rows.pop().line} for a total, not an item")
    if not table.rows:
        raise ImgconvError(f"{path} has a header but no labels.")
    for row in table.rows:
        if not row.cell(chosen) and not rules.multi and rules.ignore != "":
            raise ImgconvError(f"{table.where(row)}: the label is empty. --ignore '' gives such rows zeros.")
    found = from_items(
        [split(row.cell(chosen), rules) for row in table.rows], rules, lambda at: table.where(table.rows[at])
    )
    found.notes += notes
    if (
        table.width == 1
        and not rules.multi
        and all(re.fullmatch(r"\S+\.\w{3,4}\s+\S+", row.cells[0]) for row in table.rows)
    ):
        raise ImgconvError(f"{path} has a name and a label on each line. Add --column 1.")
    found.inputs = [os.fspath(path)]
    return found


def _is_position(column: str | int | None) -> bool:
    return str(column).isdigit() and str(column).strip("0") != ""


def _label_column(table: Table, column: str | int | None) -> int:
    if column is not None:
        return table.column("--column", column)
    if table.width == 1:
        return 0
    found = table.headed(LABEL_HEADINGS)
    if found is None:
        raise UsageError(f"{table.path} has {table.width} columns ({table.describe()}). Choose one with --column.")
    return found


def _drop_header(table: Table, column: int, rules: Rules) -> list[str]:
    """With no flag to name it, a first row is a header when it is the only one that is not a number."""
    if table.header or len(table.rows) < 2:
        return []
    cells = [row.cell(column) for row in table.rows]
    labels = ([label for label in split(cell, rules) if not rules.ignores(label)] for cell in cells)
    words = [at for at, item in enumerate(labels) if any(as_number(label) is None for label in item)]
    usual = next((at for at, cell in enumerate(cells[:4]) if cell.casefold() in LABEL_HEADINGS), None)
    if rules.classes and words and cells[words[0]] in rules.classes:
        return []
    if words == [0] or (rules.classes and usual is not None):
        table.take_header(table.rows[usual or 0])
        return [f"took {cells[usual or 0]!r} for the header"]
    if (
        words
        and words[-1] < 4
        and len(cells) > 2 * len(words)
        and not any(cells[: words[0]])
        and words == list(range(words[0], words[-1] + 1))
    ):
        raise ImgconvError(
            f"{table.where(table.rows[words[-1]])}: {cells[words[-1]]!r} has only numbers below it. "
            f"If it is the header, add --column {cells[words[-1]]!r}; if it is a class, give --classes."
        )
    if usual is not None and cells.count(cells[usual]) == 1:
        return [f"took {cells[usual]!r} for a class; if it is the header, add --column {cells[usual]}"]
    return []


def from_tensor(tensor: Tensor, rules: Rules, as_masks: bool = False) -> LabelSet:
    """A vector, a column of labels, one mask or a stack of masks."""
    shape = tensor.shape or (1,)
    if len(shape) == 4 and 1 in (shape[1], shape[3]):
        shape = (shape[0], *shape[2:]) if shape[1] == 1 else shape[:3]
    if len(shape) == 2 and shape[1] == 1 and not as_masks:
        shape = shape[:1]
    if tensor.dtype.kind in "US" and len(shape) == 1:
        labels = [
            label.decode(errors="replace") if isinstance(label, bytes) else label
            for label in tensor.whole().reshape(-1).tolist()
        ]
        return from_items([split(label, rules) for label in labels], rules, lambda at: f"{tensor.origin}, item {at}")
    batched = len(shape) != 2
    tensor = tensor.numeric().reshaped(shape if batched else (1, *shape))
    step = max(1, _BLOCK * tensor.shape[0] // max(tensor.size, 1))

    def arrays() -> Iterator[tuple[Array, Where]]:
        for start in range(0, tensor.shape[0], step):
            lead = start * (tensor.size // tensor.shape[0])

            def where(at: int, lead: int = lead) -> str:
                return f"{tensor.origin}, item {','.join(map(str, np.unravel_index(lead + at, shape)))}"

            yield tensor.rows(start, min(start + step, tensor.shape[0])), where

    found = _from_arrays(arrays, tensor.shape[0], tensor.shape[1:], rules)
    found.batched, found.inputs = batched, [tensor.origin]
    return found


def _from_arrays(
    arrays: Callable[[], Iterator[tuple[Array, Where]]], count: int, item_shape: tuple[int, ...], rules: Rules
) -> LabelSet:
    ignored = None if rules.ignore is None else as_number(rules.ignore)
    limit = len(rules.classes) if rules.classes else None

    def blocks() -> Iterator[Array]:
        for values, where in arrays():
            values = values.astype(np.float64) if is_float(values.dtype) or values.dtype.kind == "b" else values
            skipped = values == ignored
            values = np.where(skipped, 0, values)
            if values.size:
                fractions = np.flatnonzero(values != np.rint(values) if is_float(values.dtype) else False)[:1]
                for at in (*fractions, values.argmin(), values.argmax()):
                    check_index(float(values.flat[at]), limit, where, int(at))
            yield np.where(skipped, IGNORED, values.astype(np.int64))[..., None]

    highest = max((int(block.max(initial=IGNORED)) for block in blocks()), default=IGNORED)
    if highest < 0 and not rules.classes:
        raise ImgconvError("there are no labels, so the classes are not known.")
    found = LabelSet(count, rules.classes or list(map(str, range(highest + 1))), blocks, item_shape)
    if item_shape and highest == 255 and not rules.classes:
        found.notes.append("255 is a class here; if it marks unlabelled pixels, add --ignore 255")
    return found


def from_class_folders(listing: Listing, rules: Rules) -> LabelSet:
    labeller = FolderLabels(rules.classes, listing.subfolders())
    for source in listing:
        if problem := labeller.problem(source.name):
            raise ImgconvError(f"{source.path}: {problem} For a folder of masks, add --layout nchw or nhwc.")
    labels = labeller.finish()
    table = np.array([[labels.by_name[name]] for name in labeller.names], np.int64)
    notes = [*labels.notes, *listing.ignored_note()]
    return LabelSet(len(table), labels.classes, lambda: iter([table]), names=labeller.names, notes=notes)


def _pixel(path: str, width: int, position: int) -> str:
    return f"{path}, x {position % width}, y {position // width}"


def from_masks(listing: Listing, rules: Rules) -> LabelSet:
    sources, transform = list(listing), Transform(Recipe())
    shapes: dict[Any, str] = {}

    def arrays() -> Iterator[tuple[Array, Where]]:
        with closing(ArchiveReader()) as reader:
            for source in map(reader.fetch, sources):
                try:
                    with closing(open_source(source)) as file:
                        if file.pages > 1:
                            raise ImageError(f"it has {counted(file.pages, 'page')}. Stack them with to-npy first.")
                        mask = transform.mask(read_page(file, 0, Wanted(indices=True), {}))
                except ImageError as error:
                    raise ImgconvError(f"{source.path}: {error}") from error
                shapes.setdefault(mask.shape, f"{source.path} is {mask.shape[1]}x{mask.shape[0]}")
                if len(shapes) > 1:
                    raise ImgconvError(
                        f"{', but '.join(reversed(shapes.values()))}. Give them one size with "
                        "`imgconv to-npy --color index --dtype uint8 --layout nhw --size` first."
                    )
                yield mask[None], partial(_pixel, source.path, mask.shape[1])

    found = _from_arrays(arrays, len(sources), next(arrays())[0].shape[1:], rules)
    found.names, found.inputs = [source.name for source in sources], list(listing.files())
    found.notes += listing.ignored_note()
    return found
