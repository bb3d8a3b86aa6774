"""`imgconv onehot --decode`: one-hot rows or class scores back to labels."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imgconv.api.onehot import label_array, write_labels
from imgconv.containers.manifest import Manifest
from imgconv.containers.streams import Batch, Contents
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.page import Array
from imgconv.core.text import PathLike
from imgconv.fields.classes import Classes, as_number, read_classes
from imgconv.sources.tables import read_table
from imgconv.view.axes import find_axes
from imgconv.view.options import ViewOptions
from imgconv.view.reading import split_key

_BLOCK = 1 << 22


@dataclass
class Scores:
    tensor: Tensor
    """Items x classes, with any other axes before or after the classes."""
    axis: int
    classes: list[str]
    ignore: str
    """What an item whose scores are all zero decodes to."""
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

    def labels(self, multi: str | None) -> Iterator[str]:
        """One for each item. With `multi`, every class that scores 0.5 or more, joined by it."""
        if len(self.tensor.shape) > 2:
            raise UsageError("masks are too large to print. Add -o masks.npy.")
        for row in (row for block in self._blocks() for row in block):
            if multi:
                yield multi.join(self.classes[index] for index in np.flatnonzero(row >= 0.5))
            else:
                yield self.classes[row.argmax()] if row.any() else self.ignore

    def write(self, output: PathLike, fsync: bool) -> None:
        layout = {1: "flat", 2: "hw", 3: "nhw"}.get(len(self.shape), "flat")
        manifest = Manifest(None, list(self.shape), "int64", layout, classes=self.classes)
        contents = Contents(
            map(Batch, self.indices()), self.tensor.shape[0], lambda: manifest, self.batched, name="labels"
        )
        write_labels(output, contents, [self.tensor.origin], fsync)


def read_scores(source: PathLike, classes: Classes, ignore: str | None, layout: str | None) -> Scores:
    path, key = split_key(source)
    is_array = os.fspath(path).lower().endswith((".npy", ".npz", ".safetensors", ".index.json", ".raw", ".bin"))
    tensor = label_array(path, key).numeric() if is_array else _from_text(path)
    if len(tensor.shape) < 2 or not tensor.size:
        raise ImgconvError(f"{tensor.origin} has shape {tensor.shape}, but --decode needs items x classes.")
    names = read_classes(classes) or (tensor.manifest.classes if tensor.manifest else None)
    axis, batched = 1, True
    if len(tensor.shape) > 2:
        frames = find_axes(tensor, ViewOptions(layout=layout, argmax=True))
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
        batched,
    )


def _from_text(path: PathLike) -> Tensor:
    table = read_table(path)
    if len(table.numbers) <= table.numbers[-1] - table.numbers[0]:
        raise ImgconvError(f"{path} has an empty column among its scores, so the classes' order is unclear.")
    rows: list[list[float | None]] = []
    for row in table.rows:
        numbers = [as_number(cell) for cell in (row.cells if table.width > 1 else row.cells[0].split())]
        if not rows and all(number is None for number in numbers):
            continue  # a title or a header
        if None in numbers or (rows and len(numbers) != len(rows[0])):
            raise ImgconvError(f"{table.where(row)}: every row needs one number for each class.")
        rows.append(numbers)
    return Tensor.of(np.array(rows, np.float64), os.fspath(path))
