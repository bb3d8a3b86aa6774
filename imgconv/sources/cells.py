"""What a table says about an image, and which of its rows `--where` keeps."""

from collections.abc import Iterable
from typing import NamedTuple

from imgconv.core.errors import ImgconvError, counted, listed
from imgconv.sources.options import SourceOptions
from imgconv.sources.tables import LABEL_HEADINGS, LIST_SEPARATOR, Row, Table, as_number, folded, split_cell

_SHOWN_VALUES = 8


class Cells(NamedTuple):
    """The cells of one row that the flags ask for."""

    origin: str
    """The file, with a word for what `line` counts."""
    line: int | None
    label: str = ""
    group: str = ""
    targets: tuple[str, ...] = ()
    kept: bool = True
    """Whether it meets `--where`."""

    @property
    def where(self) -> str:
        return self.origin if self.line is None else f"{self.origin} {self.line}"


class Columns:
    """The flags' columns in one table, whose header has been found."""

    def __init__(self, table: Table, options: SourceOptions, label: int | None) -> None:
        self.table, self.label = table, label
        if label in table.embedded:
            raise ImgconvError(f"{table.name} has images in its column {table.heading(label)}, so those are no labels.")
        self.origin = f"{table.name}, {table.unit}"
        self.group = None if options.group_column is None else table.column("--group-column", options.group_column)
        self.targets = [table.column("--targets", column) for column in options.target_columns]
        self.accepted: dict[int, set[str | float]] = {}
        """Several values for one column are alternatives."""
        for heading, value in options.conditions:
            column = table.column("--where", heading)
            names = table.class_names.get(column, [])
            self.accepted.setdefault(column, set()).add(_compared(str(names.index(value)) if value in names else value))

    @property
    def class_names(self) -> list[str] | None:
        return None if self.label is None else self.table.class_names.get(self.label)

    @property
    def target_names(self) -> list[str]:
        return list(map(self.table.heading, self.targets))

    def cells(self, row: Row) -> Cells:
        label = "" if self.label is None else row.cell(self.label)
        group = "" if self.group is None else row.cell(self.group)
        kept = all(
            any(_compared(cell) in values for cell in row.cell(column).split(LIST_SEPARATOR))
            for column, values in self.accepted.items()
        )
        return Cells(self.origin, row.line, label, group, tuple(map(row.cell, self.targets)), kept)

    def choices(self) -> str:
        """What `--where` could have asked for."""
        described = []
        for column in self.accepted:
            cells = {cell for row in self.table.rows for cell in split_cell(row.cell(column), None)}
            values = self.table.class_names.get(column) or sorted(cells)
            described.append(f"{self.table.heading(column)} is {listed(list(map(repr, values)), _SHOWN_VALUES)}")
        return f"In {self.table.name}, {'; '.join(described)}."


class Annotations:
    """All the rows that the sources' cells come from, before `--where`."""

    def __init__(self, rows: list[Cells], columns: Columns) -> None:
        self._rows = rows
        self.labelled = columns.label is not None
        self.class_names = columns.class_names
        """Where the table fixes the classes, so that its labels are their indices."""
        self.target_names = columns.target_names
        self._overflow = (row := columns.table.overflow()) and columns.table.where(row)
        if rows and not any(cells.kept for cells in rows):
            raise ImgconvError(f"no row meets --where. {columns.choices()}")

    def rows(self) -> list[Cells]:
        """Whole once every source has been seen."""
        return self._rows

    def notes(self) -> list[str]:
        rows = self.rows()
        kept = sum(cells.kept for cells in rows)
        notes = [f"--where kept {kept:,} of {counted(len(rows), 'row')}"] if kept < len(rows) else []
        if self._overflow:
            notes.append(f"{self._overflow} has more cells than the header; a cell that holds a comma needs quotes")
        return notes


def evident_label(table: Table, taken: Iterable[int] = ()) -> int | None:
    """The only column with a usual heading for labels, or else the only one with class names."""
    for likely in ({table.headed(heading) for heading in LABEL_HEADINGS}, set(table.class_names)):
        if len(columns := likely - {None, *taken}) == 1:
            return columns.pop()
    return None


def _compared(value: str) -> str | float:
    """Letter case does not count, and 1 is 1.0, which a spreadsheet or pandas may have made of it. 007 is not 7."""
    number = None if value[:1] == "0" and value[1:2].isdigit() else as_number(value)
    return folded(value) if number is None or abs(number) >= 2**53 else number
