"""`--labels FILE`: finding each image's row. Names may arrive one by one, as from a tar."""

import os
import posixpath
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from imgconv.codecs.suffixes import pairing_stem, without_suffix
from imgconv.core import remote
from imgconv.core.errors import ImgconvError, counted, listed
from imgconv.core.text import portable
from imgconv.sources.cells import Annotations, Cells, Columns, evident_label
from imgconv.sources.formats.delimited import read_table
from imgconv.sources.inputs import shared_length
from imgconv.sources.kinds import TEXT, kind_of
from imgconv.sources.options import SourceOptions
from imgconv.sources.source import Source
from imgconv.sources.tables import LABEL_HEADINGS, NAME_HEADINGS, Table


class LabelTable(Annotations):
    """Rows match images by relative path, then by file name or id, with or without the extension."""

    def __init__(self, path: str, options: SourceOptions, base: str) -> None:
        """`base` is the folder that the images' names are relative to."""
        if remote.shown(path).lower().endswith(".json"):
            raise ImgconvError(
                f"--labels {remote.shown(path)}: JSON is not read as a table. Save it as CSV, or as a .jsonl file "
                "with an object on each line. For COCO annotations, use --boxes."
            )
        kind = kind_of(path)
        is_typed = kind is not None and kind.role == "table" and kind is not TEXT
        self.table = table = kind.load().read(path) if kind and is_typed else read_table(path, pairs=True)
        if table.width < 2:
            raise ImgconvError(f"{table.name} has one column, but --labels needs a name and a label on each line.")
        table.find_header([column for _, column in options.columns], [NAME_HEADINGS, LABEL_HEADINGS])
        name_column, label_column = _columns(table, options)
        columns = Columns(table, options, label_column)
        rows = [row for row in table.rows if row.cell(name_column)]
        super().__init__(list(map(columns.cells, rows)), columns)
        self.base = Path(base).absolute()
        self.names = [_plain(remote.shown(row.cell(name_column))) for row in rows]
        self.exact = _Index(self.names)
        self.claims: dict[int, str] = {}
        self.moved: list[str] = []
        self.repeats: list[str] = []

    def pair(self, source: Source) -> Source | None:
        """The source with its cells or a problem, or None if `--where` leaves it out."""
        name = source.name
        plain = _plain(name)
        found = self._nearest(self.exact.find(plain) or self._folded.find(plain.casefold()), name)
        if not found:
            problem = f"it has no row in {Path(self.table.name).name}{self._near_miss(name)}."
            return source._replace(problem=source.problem or problem)
        for index in found:
            if self.claims.setdefault(index, name) != name:
                raise ImgconvError(
                    f"{self._rows[index].where}: {self.names[index]!r} is ambiguous: it could be "
                    f"{self.claims[index]} or {name}. Give its path, with the extension."
                )
        kept = [self._rows[index] for index in found if self._rows[index].kept]
        for other in kept[1:]:
            if _said(other) != _said(kept[0]):
                raise ImgconvError(
                    f"{self.table.name}: {self.table.unit}s {kept[0].line} and {other.line} both name {name}, "
                    f"as {_said(kept[0])!r} and as {_said(other)!r}. Remove the duplicate."
                )
        if len(kept) > 1:
            self.repeats.append(name)
        return source._replace(cells=kept[0]) if kept else None

    @cached_property
    def _folded(self) -> "_Index":
        return _Index([name.casefold() for name in self.names])

    def _nearest(self, found: list[int], name: str) -> list[int]:
        """Of rows with longer paths than the image's name, those whose folders agree best with its own."""
        if not found or self.names[found[0]].count("/") <= name.count("/"):
            return found
        own = Path(os.path.normpath(self.base / name)).parent
        outwards = own.as_posix().casefold().split("/")[::-1]
        agreed = {index: shared_length(outwards, self.names[index].casefold().split("/")[-2::-1]) for index in found}
        most = max(agreed.values())
        best = [index for index in found if agreed[index] == most]
        if most <= name.count("/"):  # another folder: a moved dataset, or another split
            roots = (Path(), Path(self.table.path).parent, self.base.parent)
            folders = [root / posixpath.dirname(self.names[best[0]]) for root in roots]
            if own.is_dir() and any(os.path.isdir(folder) and not folder.samefile(own) for folder in folders):
                return []
            self.moved = self.moved or [self.names[best[0]], name]
        return best

    def _near_miss(self, name: str) -> str:
        found = self._loose.get(_loosely(name))
        return "" if found is None else f", though {self.table.unit} {self._rows[found].line} has {self.names[found]!r}"

    @cached_property
    def _loose(self) -> dict[str, int]:
        return {_loosely(name): index for index, name in enumerate(self.names)}

    def rows(self) -> list[Cells]:
        return [self._rows[index] for index in self._data()]

    def notes(self) -> list[str]:
        notes, table = super().notes(), self.table.name
        if spare := [self.names[i] for i in self._data() if i not in self.claims and self._rows[i].kept]:
            notes.append(f"{counted(len(spare), 'row')} of {table} matched no image: {listed(spare)}")
        if self.moved:
            notes.append(f"{table} names other folders than the images are in: {' was taken for '.join(self.moved)}")
        if self.repeats:
            notes.append(f"{table} has duplicate rows, with the same label, for {listed(self.repeats)}")
        return notes

    def _data(self) -> Iterator[int]:
        """A row that names no image may be a header, a title or a total rather than a missing image."""
        seen = {self._rows[index].label for index in self.claims}
        with_extensions = all(without_suffix(self.names[index]) != self.names[index] for index in self.claims)
        filled = [index for index, cells in enumerate(self._rows) if _said(cells)]
        ends = {*filled[: 0 if self.table.header else 1], *filled[-1:]}
        for index in filled:
            name = self.names[index]
            is_id = not with_extensions and (self._rows[index].label in seen or index not in ends)
            if index in self.claims or without_suffix(name) != name or is_id:
                yield index


def _columns(table: Table, options: SourceOptions) -> tuple[int, int | None]:
    """The columns of the names and the labels. With `--targets`, there are labels only if a flag asks for them."""
    names = None if options.name_column is None else table.column("--name-column", options.name_column)
    labels = None if options.label_column is None else table.column("--label-column", options.label_column)
    if names is None:
        last = table.rows[-1].cells if table.rows else []
        files = [column for column, cell in enumerate(last) if without_suffix(cell) != cell]
        headed = [column for column in map(table.headed, () if files else NAME_HEADINGS) if column is not None]
        names = next(column for column in [*files, *headed, 0, 1] if column != labels)
    if labels is not None or (options.targets and not options.multi):
        return names, labels
    taken = {names, *(table.column(flag, column) for flag, column in options.columns)}
    if (labels := evident_label(table, [names])) is not None:
        return names, labels
    # pandas saves its row numbers as a first column with no heading.
    numbered = table.width > 2 and not (table.header or table.rows[0]).cells[0]
    others = [column for column in range(int(numbered), table.width) if column != names]
    others = [column for column in others if column not in taken] or others
    if len(others) > 1:
        raise ImgconvError(f"{table.name} has {table.width} columns ({table.describe()}). Choose with --label-column.")
    return names, others[0]


def _said(cells: Cells) -> str:
    return ", ".join(filter(None, [cells.label, *cells.targets]))


def _plain(name: str) -> str:
    return portable(name).replace("\\", "/").removeprefix("./")


def _loosely(name: str) -> str:
    """Without its folder, its extension, and the leading zeros that a spreadsheet drops."""
    return without_suffix(posixpath.basename(name)).lstrip("0").casefold()


def _tails(name: str) -> Iterator[str]:
    while name := name.partition("/")[2]:
        yield name


class _Index:
    def __init__(self, names: list[str]) -> None:
        self.whole: dict[str, list[int]] = {}
        self.tails: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self.whole.setdefault(name, []).append(index)
            for tail in _tails(name):
                self.tails.setdefault(tail, []).append(index)

    def find(self, name: str) -> list[int]:
        """The rows that match best: the same path, then a longer one that ends alike, then a shorter."""
        if name in self.whole:
            return self.whole[name]
        forms = (name, without_suffix(name), pairing_stem(name))
        for rows in (self.whole, self.tails):
            for form in forms:
                if form in rows:
                    return rows[form]
        return next((self.whole[tail] for form in forms for tail in _tails(form) if tail in self.whole), [])
