"""Each image's label, from its folder or from a table. Names may arrive one by one, as from a tar."""

import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from imgconv.codecs.suffixes import without_suffix
from imgconv.core.errors import ImgconvError, counted, listed
from imgconv.core.text import PathLike
from imgconv.fields.classes import encode
from imgconv.sources.tables import LABEL_HEADINGS, NAME_HEADINGS, Row, read_table


class Labels(NamedTuple):
    by_name: dict[str, int]
    classes: list[str]
    notes: list[str]


class FolderLabels:
    """The first folder of a name is its class, and classes are in code-point order, as in torchvision."""

    def __init__(self, classes: list[str] | None, subfolders: list[str]) -> None:
        self.classes = classes
        self.subfolders = subfolders
        self.names: list[str] = []

    def problem(self, name: str) -> str | None:
        """Take note of an image, and say why it has no label if it has none."""
        if "/" not in name:
            return "it is not inside a class folder."
        self.names.append(name)
        return None

    def finish(self) -> Labels:
        tops = {name.partition("/")[0] for name in self.names}
        wraps = len(tops) == 1 and not tops & set(self.classes or ()) and all(n.count("/") > 1 for n in self.names)
        level = int(wraps and not self.subfolders)  # an archive usually holds the folder that was packed
        shared: dict[str, str] = {}
        folders = [shared.setdefault(folder := name.split("/")[level], folder) for name in self.names]
        empty = [] if self.classes else sorted(set(self.subfolders) - set(shared))
        indices, classes, notes = encode(folders + empty, self.classes, lambda _: "the class folders", True)
        if level:
            notes.append(f"took the folders inside {min(tops)}/ for the classes")
        elif wraps:
            notes.append(f"every image is in the class {min(tops)!r}; if the classes are inside it, give that folder")
        return Labels(dict(zip(self.names, indices, strict=False)), classes, notes)


class TableLabels:
    """Rows match images by relative path, then by file name or id, with or without the extension."""

    def __init__(
        self,
        path: PathLike,
        classes: list[str] | None,
        name_column: str | int | None,
        label_column: str | int | None,
        base: str,
    ) -> None:
        """`base` is the folder that the images' names are relative to."""
        self.base = Path(base).absolute()
        self.moved: list[str] = []
        self.classes = classes
        self.table = read_table(path, pairs=True)
        self.name_column, self.label_column = self._columns(name_column, label_column)
        self.rows = [row for row in self.table.rows if row.cell(self.name_column)]
        self.names = [_plain(row.cell(self.name_column)) for row in self.rows]
        self.labels = [row.cell(self.label_column) for row in self.rows]
        self.exact = _Index(self.names)
        self.claims: dict[int, str] = {}
        self.repeats: list[str] = []

    def _columns(self, name: str | int | None, label: str | int | None) -> tuple[int, int]:
        table = self.table
        if table.width < 2:
            raise ImgconvError(f"{table.path} has one column, but --labels needs a name and a label on each line.")
        names = None if name is None else table.column("--name-column", name)
        labels = None if label is None else table.column("--label-column", label)
        if table.header is None and (headings := next(filter(_is_header, table.rows[:30]), None)):
            table.take_header(headings)
        if names is None:
            last = table.rows[-1].cells if table.rows else []
            files = [i for i, cell in enumerate(last) if without_suffix(cell) != cell and i != labels]
            headed = table.headed(NAME_HEADINGS) if table.header and not files else None
            names = files[0] if files else headed if headed not in (None, labels) else int(labels == 0)
        assert names is not None
        if labels is None and table.header:
            likely = {table.headed((heading,)) for heading in LABEL_HEADINGS} - {None, names}
            labels = likely.pop() if len(likely) == 1 else None
        if labels is None:
            # pandas saves its row numbers as a first column with no heading.
            numbered = table.width == 3 and not (table.header or table.rows[0]).cells[0]
            others = [column for column in range(int(numbered), table.width) if column != names]
            if len(others) > 1:
                raise ImgconvError(
                    f"{table.path} has {table.width} columns ({table.describe()}). Choose with --label-column."
                )
            labels = others[0]
        return names, labels

    @cached_property
    def _folded(self) -> "_Index":
        return _Index([name.casefold() for name in self.names])

    def problem(self, name: str) -> str | None:
        """Take note of an image, and say why it has no label if it has none."""
        plain = _plain(name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape"))  # any locale
        found = self.exact.find(plain) or self._folded.find(plain.casefold())
        found = self._nearest(found, name)
        if not found:
            return f"it has no row in {Path(self.table.path).name}{self._near_miss(name)}."
        first = found[0]
        for index in found:
            if self.labels[index] != self.labels[first]:
                raise ImgconvError(
                    f"{self.table.path}: lines {self.rows[first].line} and {self.rows[index].line} both name "
                    f"{name}, as {self.labels[first]!r} and as {self.labels[index]!r}. Remove the duplicate."
                )
            if self.claims.setdefault(index, name) != name:
                raise ImgconvError(
                    f"{self.table.where(self.rows[index])}: {self.names[index]!r} is ambiguous: it could be "
                    f"{self.claims[index]} or {name}. Give its path, with the extension."
                )
        if len(found) > 1:
            self.repeats.append(name)
        return None if self.labels[first] else f"its label is empty (line {self.rows[first].line})."

    def _nearest(self, found: list[int], name: str) -> list[int]:
        """Of rows with longer paths than the image's name, those whose folders agree best with its own."""
        if not found or self.names[found[0]].count("/") <= name.count("/"):
            return found
        folders = Path(os.path.normpath(self.base / name)).parent.as_posix().casefold().split("/")[::-1]
        theirs = {index: self.names[index].casefold().split("/")[-2::-1] for index in found}
        agreed = {index: sum(takewhile(bool, map(str.__eq__, folders, parts))) for index, parts in theirs.items()}
        best = [index for index in found if agreed[index] == max(agreed.values())]
        if agreed[best[0]] <= name.count("/"):  # another folder: a moved dataset, or another split
            roots = (Path(), Path(self.table.path).parent, self.base.parent)
            folder = posixpath.dirname(self.names[best[0]])
            if any(
                os.path.isdir(root / folder) and not (root / folder).samefile((self.base / name).parent)
                for root in roots
                if (self.base / name).parent.is_dir()
            ):
                return []
            self.moved = self.moved or [self.names[best[0]], name]
        return best

    def _near_miss(self, name: str) -> str:
        found = self._loose.get(_loosely(name))
        return f", though line {self.rows[found].line} has {self.names[found]!r}" if found is not None else ""

    @cached_property
    def _loose(self) -> dict[str, int]:
        return {_loosely(name): index for index, name in enumerate(self.names)}

    def finish(self) -> Labels:
        """Classes come from the whole file, so that one table gives train and validation the same order."""
        kept = list(filter(self._is_data(), range(len(self.rows))))
        used = [index for index in kept if index in self.claims] if self.classes else kept
        if not used:
            return Labels({}, self.classes or [], [])
        labels = [self.labels[index] for index in used]
        indices, classes, notes = encode(labels, self.classes, lambda at: self.table.where(self.rows[used[at]]))
        if spare := [self.names[index] for index in kept if index not in self.claims]:
            notes.append(f"{counted(len(spare), 'row')} of {self.table.path} matched no image: {listed(spare)}")
        if self.moved:
            notes.append(
                f"{self.table.path} names other folders than the images are in: {' was taken for '.join(self.moved)}"
            )
        if self.repeats:
            notes.append(f"{self.table.path} has duplicate rows, with the same label, for {listed(self.repeats)}")
        by_name = {self.claims[row]: index for row, index in zip(used, indices, strict=True) if row in self.claims}
        return Labels(by_name, classes, notes)

    def _is_data(self) -> Callable[[int], bool]:
        """A row that names no image may be a header, a title or a total rather than a missing image."""
        seen = {self.labels[index] for index in self.claims}
        files = all(without_suffix(self.names[index]) != self.names[index] for index in self.claims)
        labelled = [index for index, label in enumerate(self.labels) if label]
        ends = {*labelled[: 0 if self.table.header else 1], *labelled[-1:]}

        def is_data(index: int) -> bool:
            name, label = self.names[index], self.labels[index]
            if index in self.claims or without_suffix(name) != name:
                return bool(label)
            return bool(label) and not files and (label in seen or index not in ends)

        return is_data


def _is_header(row: Row) -> bool:
    """Two usual headings side by side. Any other header is found by naming no image."""
    cells = {cell.casefold().replace(" ", "_") for cell in row.cells}
    return bool(cells & set(NAME_HEADINGS) and cells & set(LABEL_HEADINGS))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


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
        stem = without_suffix(name)
        for rows, forms in ((self.whole, (name, stem)), (self.tails, (name, stem))):
            for form in forms:
                if form in rows:
                    return rows[form]
        return next((self.whole[tail] for form in (name, stem) for tail in _tails(form) if tail in self.whole), [])
