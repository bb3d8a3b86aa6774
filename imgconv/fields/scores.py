"""`imgconv onehot --decode`: one-hot rows or class scores back to labels."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgconv.containers.axes import Clues
from imgconv.containers.frames import find_frames
from imgconv.containers.manifest import Manifest
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.page import Array
from imgconv.core.text import PathLike
from imgconv.fields.class_lists import Classes, read_classes
from imgconv.fields.one_hot import write_labels
from imgconv.sources.formats.delimited import read_table
from imgconv.sources.inputs import classify
from imgconv.sources.kinds import TENSOR
from imgconv.sources.label_array import open_labels
from imgconv.sources.tables import Row, as_number

_BLOCK = 1 << 22


@dataclass
class Scores:
    tensor: Tensor
    """Items x classes, with any other axes before or after the classes."""
    axis: int
    classes: list[str]
    ignore: str
    """What an item whose scores are all zero decodes to."""
    multi: str | None
    batched: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.tensor.shape
        return (*shape[: self.axis], *shape[self.axis + 1 :])[not self.batched :]

    def _blocks(self) -> Iterator[Array]:
        count = self.tensor.shape[0]
        step = max(1, _BLOCK * count // self.tensor.size)
        for start in range(0, count, step):
            block = self.tensor.rows(start, min(start + step, count)).astype(np.float64)
            if np.isnan(block).any():
                raise ImgconvError(
                    f"{self.tensor.origin}: item {start + np.argwhere(np.isnan(block))[0, 0]} has NaN scores."
                )
            yield np.moveaxis(block, self.axis, -1)

    def indices(self) -> Iterator[Array]:
        number = as_number(self.ignore)
        blank = int(number) if number is not None and abs(number) < 2**53 else -1
        for block in self._blocks():
            yield np.where(block.any(axis=-1), block.argmax(axis=-1), blank).astype(np.int64)

    def summary(self) -> dict[str, Any]:
        return {"shape": self.shape, "dtype": "int64", "classes": self.classes, "notes": []}

    def contents(self) -> dict[str, Any]:
        return {"labels": list(self.lines())}

    def lines(self) -> Iterator[str]:
        """A label for each item. With `multi`, every class that scores 0.5 or more, joined by it."""
        if len(self.tensor.shape) > 2:
            raise UsageError("masks are too large to print. Add -o masks.npy.")
        for row in (row for block in self._blocks() for row in block):
            if self.multi:
                yield self.multi.join(self.classes[index] for index in np.flatnonzero(row >= 0.5))
            else:
                yield self.classes[row.argmax()] if row.any() else self.ignore

    def write(self, output: PathLike, fsync: bool) -> None:
        if self.multi:
            raise UsageError("--decode --multi gives lists of labels, which are printed. Drop -o.")
        layout = {1: "flat", 2: "hw", 3: "nhw"}.get(len(self.shape), "flat")
        manifest = Manifest(None, list(self.shape), "int64", layout, classes=self.classes)
        write_labels(output, self.indices(), manifest, self.batched, [self.tensor.origin], fsync)


def read_scores(
    source: PathLike, classes: Classes, ignore: str | None, multi: str | None, layout: str | None
) -> Scores:
    given = classify(os.fspath(source))
    names = read_classes(classes, may_repeat=True)
    tensor = open_labels(given.addressed()).numeric() if given.kind is TENSOR else _from_text(source, names)
    if len(tensor.shape) < 2 or not tensor.size:
        raise ImgconvError(f"{tensor.origin} has shape {tensor.shape}, but --decode needs items x classes.")
    names = names or (tensor.manifest.classes if tensor.manifest else None)
    axis, batched = 1, True
    if len(tensor.shape) > 2:
        frames = find_frames(tensor, Clues(layout=layout and layout.lower(), scores=True))
        batched = len(frames.layout) > 3 and len(tensor.shape) > 3
        tensor = tensor if batched else tensor.reshaped((1, *tensor.shape))
        axis = len(tensor.shape) - 1 if frames.channels_last else 1
    if names and len(names) != tensor.shape[axis]:
        raise ImgconvError(f"{tensor.origin} has scores for {tensor.shape[axis]} classes, but {len(names)} are named.")
    return Scores(
        tensor,
        axis,
        names or list(map(str, range(tensor.shape[axis]))),
        "-1" if ignore is None else ignore,
        multi,
        batched,
    )


def _from_text(path: PathLike, classes: list[str] | None) -> Tensor:
    """Columns that are headed by the classes' names may stand in any order."""
    table = read_table(path)
    if len(table.numbers) <= table.numbers[-1] - table.numbers[0]:
        raise ImgconvError(f"{table.name} has an empty column among its scores, so the classes' order is unclear.")

    def numbers(row: Row) -> list[float | None]:
        return [as_number(cell) for cell in (row.cells if table.width > 1 else row.cells[0].split())]

    table.find_header(is_data=lambda row: any(number is not None for number in numbers(row)))
    scores = list(map(numbers, table.rows))
    for row, own in zip(table.rows, scores, strict=True):
        if None in own or len(own) != len(scores[0]):
            raise ImgconvError(f"{table.where(row)}: every row needs one number for each class.")
    headings, values = list(table.header.cells) if table.header else [], np.array(scores, np.float64)
    if classes and sorted(headings) == sorted(classes) and len(set(headings)) == values.shape[1]:
        values = values[:, list(map(headings.index, classes))]
    return Tensor.of(values, table.name)
