"""Rows of numbers with a separator, as `np.savetxt`, `printf`, pandas and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from imgconv.containers.numerals import NotANumber, NotNumbers, is_number, numbers
from imgconv.core.errors import counted, listed
from imgconv.core.page import Array

_LINE = re.compile(r"[^\r\n]+")
_SEPARATORS = ";\t|,"
_CELL = re.compile(r"[^\s;|,\"]+")
_INDEX = re.compile(r"^[ \t]*(?:[\w.]{0,80}\[([0-9]{1,18})\]|([0-9]{1,18}))[ \t]*[:=]", re.MULTILINE)
_LABELLED_ROW = re.compile(r"\s*([A-Za-z_][^\r\n:=]{0,80}[:=])([^\r\n]+)")
_MOST_TITLES = 20


def read_rows(text: str, flat: bool) -> tuple[Array, list[str]]:
    """The numbers, and notes on what was left out. `flat` lets the rows differ in length."""
    titles, body = _split_titles(_without_labels(text))
    first = next(_lines(body))[0]
    separator = next((mark for mark in _SEPARATORS if mark in first.strip()), None)
    if separator and _numbers_columns(body, separator):
        titles, body = [*titles, first], body[body.index(first) + len(first) :]
    margin = _margin(_cells(next(_lines(body))[0], separator))
    decimal_comma = _has_decimal_commas(body, separator)
    widths: list[int] = []

    def cells() -> Iterator[str]:
        for line in _lines(body):
            row = _cells(line[0], separator)
            if any(row[:margin]):
                raise NotNumbers("a value is missing at the start of its first row")
            row = row[margin:]
            widths.append(len(row))
            if len(row) != widths[0] and not flat:
                raise NotNumbers(
                    f"row {len(widths):,} has {counted(len(row), 'value')}, but the first has {widths[0]:,}. "
                    "If they are one run of numbers, give its --shape"
                )
            yield from (cell.replace(",", ".") for cell in row) if decimal_comma else row

    try:
        values = numbers(cells())
    except NotANumber as error:
        rows = (_cells(line[0], separator)[margin:] for line in _lines(body))
        place = next((f" in row {number:,}" for number, row in enumerate(rows, 1) if error.word in row), "")
        raise NotNumbers(f"{error}{place}") from error
    notes = [f"skipped the heading {listed([repr(title.strip()[:40]) for title in titles], 3)}"] if titles else []
    if len(set(widths)) > 1:
        return values, notes
    table = values.reshape(len(widths), -1)
    if titles and separator and _numbers_rows(table, titles[-1], separator):
        table, notes = table[:, 1:], [*notes, "skipped the first column, which numbers the rows"]
    elif separator and len(table) > 1 and _counts(table[0]):
        notes.append("the first row counts 0, 1, 2 and was read as values; if it is a heading, remove it")
    elif widths[0] > 1 and _counts(table[:, 0]):
        notes.append("the first column counts 0, 1, 2 and was read as values; if it numbers the rows, remove it")
    elif (
        first == "0" and len(table) > 2 and (table[1:] != table[1:].round()).all()
    ):  # pandas' heading for one unnamed column
        notes.append("the 0 on the first line was read as a value; if it is a heading, remove it")
    return table.squeeze(), notes


def _counts(values: Array) -> bool:
    return len(values) > 2 and np.array_equal(values, np.arange(len(values)))


def _lines(text: str) -> Iterator[re.Match[str]]:
    """Those that hold more than separators."""
    return (line for line in _LINE.finditer(text) if _CELL.search(line[0]))


def _without_labels(text: str) -> str:
    """Drops `logits:` before a lone row, and `out[0] =` or `0:` before rows that they count from 0."""
    if labelled := _LABELLED_ROW.fullmatch(text):
        return f"{labelled[1]}\n{labelled[2]}"
    if not _INDEX.match(text.lstrip()):
        return text
    indexes = [int(index[1] or index[2]) for index in _INDEX.finditer(text)]
    return _INDEX.sub("", text) if indexes == list(range(sum(1 for _ in _lines(text)))) else text


def _split_titles(text: str) -> tuple[list[str], str]:
    """A title starts with a word and is at least half words. A row with one bad value is an error, not a title."""
    titles: list[str] = []
    for line in islice(_lines(text), _MOST_TITLES):
        cells = _CELL.findall(line[0].lstrip(_SEPARATORS + " ")[:1000])
        count = sum(map(is_number, cells))
        if 2 * count > len(cells) or (count and (is_number(cells[0]) or not cells[0][0].isalpha())):
            return titles, text[line.start() :]
        titles.append(line[0])
    raise NotNumbers(f"it starts with {text.strip()[:40]!r}, not with rows of numbers")


def _margin(row: list[str]) -> int:
    """How many empty columns a spreadsheet has before its first."""
    return next((column for column, cell in enumerate(row) if cell), 0)


def _numbers_columns(body: str, separator: str) -> bool:
    """pandas heads unnamed columns 0, 1, 2. That is told from values by an empty corner, or by decimals below."""
    first, *below = (_cells(line[0], separator) for line in islice(_lines(body), 2))
    margin = _margin(first)
    if not below or first[margin:] != [str(column) for column in range(len(first) - margin)]:
        return False
    return margin > _margin(below[0]) or all("." in cell for cell in below[0][margin:])


def _numbers_rows(table: Array, heading: str, separator: str) -> bool:
    """pandas and R put each row's number first, under an empty heading."""
    names = _cells(heading, separator)
    has_corner = _margin(names) == 1 and len(names) == table.shape[1]
    return has_corner and table[0, 0] in (0, 1) and bool((np.diff(table[:, 0]) == 1).all())


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.replace('"', "").split()
    try:
        parts = (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if '"' in line
            else line.split(separator)
        )
    except csv.Error as error:
        raise NotNumbers(str(error)) from error
    row = [part.strip() for part in parts]
    while row and not row[-1]:  # printf("%f,") ends each row with one
        row.pop()
    return row


def _has_decimal_commas(body: str, separator: str | None) -> bool:
    """Where something else separates the values, a comma inside one is its decimal point."""
    if separator == "," and '"' not in body:
        is_pairs = re.search(r",[^\r\n,]*,|\.", body) is None
        if is_pairs and (odd := re.search(r"-0,[0-9]+|(?<![0-9])[0-9]+,0[0-9]+", body)):
            raise NotNumbers(f"{odd[0][:40]!r} may be two numbers, or one with a decimal comma. Write decimal points")
        return False
    inside = r'"[-+]?[0-9]+,[0-9]+' if separator == "," else r"(?<![0-9])[0-9]+,[0-9]+"
    spelt = [found[0].strip('"+-') for found in re.finditer(inside, body[: 1 << 20])]
    if spelt and all(re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", word) for word in spelt):
        raise NotNumbers(f"the comma in {spelt[0]!r} may mark decimals or thousands. Write numbers without commas")
    return bool(spelt)
