"""`--targets`: numbers from each image's row, for regression."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.core.errors import ImageError, ImgconvError
from imgconv.core.losses import Losses
from imgconv.fields.field import Field, Rows
from imgconv.sources.cells import Annotations
from imgconv.sources.source import Source
from imgconv.sources.tables import MISSING, as_number, is_list, list_items
from imgconv.transform.sample import Origin

_TRUTH = {"true": 1.0, "false": 0.0}
_LARGEST = float(np.finfo(np.float32).max)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(?:[eE].*)?")


class Targets(Field):
    """An annotation is a tuple of numbers. A cell that is a list gives a number for each item."""

    arrays = ("targets",)

    def __init__(self, annotations: Annotations) -> None:
        self.headings = annotations.target_names
        self.names: list[str] = []
        cells = (cell for row in annotations.rows() for cell in row.targets)
        self.decimal_commas = any(_DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)

    def pair(self, source: Source) -> tuple[float, ...]:
        if source.cells is None:
            raise ImageError("it has no row.")
        numbers, cells = [], list(_named(self.headings, source.cells.targets))
        for name, cell in cells:
            if not cell or cell.casefold() in MISSING:
                raise ImageError(f"its {name} is {repr(cell) if cell else 'empty'}.")
            number = _TRUTH.get(cell.casefold(), as_number(cell))
            if number is None or abs(number) > _LARGEST:
                raise ImgconvError(f"{source.cells.where}: {name} is {cell!r}, but --targets needs a plain number.")
            if _THOUSANDS.fullmatch(cell) and not self.decimal_commas:
                raise ImgconvError(
                    f"{source.cells.where}: {name} is {cell!r}, which could be {cell.replace(',', '')} or "
                    f"{cell.replace(',', '.')}. Save the column with a decimal point and no thousands separator."
                )
            numbers.append(number)
        names = [name for name, _ in cells]
        self.names = self.names or names
        if names != self.names:
            raise ImgconvError(f"{source.cells.where}: --targets needs lists as long as those of the other rows.")
        return tuple(numbers)

    def describe(self) -> Any:
        return self.names

    def finish(
        self, annotations: Sequence[Any], origins: Sequence[Origin], manifest: Manifest, losses: Losses
    ) -> Iterator[Rows]:
        manifest.target_names = self.names
        yield Rows("targets", np.array(annotations, np.float32).reshape(-1, len(self.names)))


def _named(headings: Sequence[str], cells: Sequence[str]) -> Iterator[tuple[str, str]]:
    for heading, cell in zip(headings, cells, strict=True):
        if is_list(cell):
            yield from ((f"{heading}.{at}", item) for at, item in enumerate(list_items(cell) or [""]))
        else:
            yield heading, cell
