"""Rows of cells from a CSV, a TSV or a plain list, as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from imgconv.codecs.suffixes import IMAGE_SUFFIXES
from imgconv.core.errors import ImgconvError, listed
from imgconv.core.text import PathLike, lines, read_text

LABEL_HEADINGS = ("label", "labels", "class", "classes", "class_name", "class_id", "category", "target")
NAME_HEADINGS = ("file", "filename", "file_name", "filepath", "file_path", "path", "image", "image_name",
                 "image_path", "image_id", "img", "name", "id")  # fmt: skip

_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[ \t;,]*(?=[\r\n])', re.IGNORECASE)
_NAME_THEN_LABEL = re.compile(rf"(.*\.(?:{'|'.join(sorted(IMAGE_SUFFIXES))}))\s+(.*)", re.IGNORECASE)
_TOP = 30  # a header is among the first rows


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Table:
    path: PathLike
    rows: list[Row]
    """Without empty rows, empty columns, comment lines, or spaces round the cells."""
    numbers: list[int]
    """Which of the file's columns each one is."""
    header: Row | None = None

    @property
    def width(self) -> int:
        return max(len(row.cells) for row in [*self.rows, *filter(None, [self.header])])

    def where(self, row: Row) -> str:
        return f"{'stdin' if self.path == '-' else self.path}, line {row.line}"

    def column(self, flag: str, wanted: str | int) -> int:
        """The column with this number (from 0) or this heading, whose row then becomes the header."""
        if re.fullmatch("[0-9]{1,9}", str(wanted)):
            if int(wanted) not in self.numbers:
                raise ImgconvError(f"{flag} {wanted}: {self.path} has values in columns {listed(self.numbers, 9)}.")
            return self.numbers.index(int(wanted))
        found = self.headed((str(wanted),))
        if found is None:
            raise ImgconvError(f"{flag}: {self.path} has no column {wanted!r}. It has {self.describe()}.")
        return found

    def headed(self, headings: tuple[str, ...], least_cells: int = 1) -> int | None:
        """The column under the first of these headings that is there. Rows above a header are its title."""
        for row in [self.header] if self.header else self.rows[:_TOP]:
            plain = [_plain(cell) for cell in row.cells]
            for heading in map(_plain, headings):
                if heading in plain and sum(map(bool, plain)) >= least_cells:
                    if plain.count(heading) > 1:
                        raise ImgconvError(f"{self.where(row)}: two columns are headed {heading!r}. Give a number.")
                    self.take_header(row)
                    return plain.index(heading)
        return None

    def take_header(self, row: Row) -> None:
        self.header = row
        self.rows = [later for later in self.rows if later.line > row.line]

    def describe(self) -> str:
        widest = self.header or max(self.rows[:_TOP], key=lambda row: sum(map(bool, row.cells)))
        return listed([repr(cell) for cell in widest.cells], 8)


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()


def read_table(path: PathLike, *, pairs: bool = False, within_cell: str | None = None) -> Table:
    """`pairs` also splits lines of `name label`. `within_cell` separates values there, not columns."""
    text = read_text(path, "surrogateescape" if path == "-" else "strict")
    text = unicodedata.normalize("NFC", text)  # macOS and Windows spell an accent in different ways
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    separator = hint[1] if hint else _separator(text, within_cell)
    try:
        if separator is None and pairs:
            found = [Row(number, _pair(line)) for number, line in enumerate(lines(text), 1)]
        else:
            found = _split(text, separator or "\x1f")
    except (csv.Error, ValueError) as error:
        raise ImgconvError(f"{path} cannot be read as a table ({error}).") from error
    rows = [row for row in found if any(row.cells) and not _is_comment(row)]
    if not rows:
        raise ImgconvError(f"{path} is empty.")
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(used) < max(len(row.cells) for row in rows):
        rows = [Row(row.line, [row.cell(column) for column in used]) for row in rows]
    return Table(path, rows, used)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ") and not _NAME_THEN_LABEL.match(row.cells[0] + " ")


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        if reader.line_num - line > _TOP or (reader.line_num > line and cells[-1].endswith("\n")):
            raise ValueError(f"a quote on line {line} is never closed")
        rows.append(Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return rows


def _separator(text: str, within_cell: str | None) -> str | None:
    """The separator that splits most lines alike, if any splits at least half of them."""
    top = [line for line in lines(text[: 1 << 16]) if line.strip() and not line.startswith("# ")]
    best, most = None, 0
    for separator in _SEPARATORS:
        if separator != within_cell:
            widths = Counter(re.sub(r'"[^"]*"', "", line).count(separator) for line in top)
            widths.pop(0, None)
            if 2 * widths.total() >= len(top) and max(widths.values(), default=0) > most:
                best, most = separator, max(widths.values())
    return best


def _pair(line: str) -> list[str]:
    """After an image's extension the rest is the label, so that either may hold spaces."""
    line = line.strip()
    found = re.fullmatch(r'"([^"]*)"\s+(.*)', line) or _NAME_THEN_LABEL.fullmatch(line)
    cells = [cell.strip('"') for cell in (found.groups() if found else line.split(maxsplit=1))]
    numbers = cells[1].split() if len(cells) == 2 and re.fullmatch(r"[-+0-9.\s]+", cells[1]) else []
    return [cells[0], *numbers] if numbers else cells
