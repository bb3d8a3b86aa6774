"""From labels as text to class indices. Whole numbers are indices; other labels are names."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from imgconv.containers.manifest import find_manifest, read_json
from imgconv.core import notation
from imgconv.core.errors import ImgconvError, UsageError, counted, listed
from imgconv.core.order import part_key
from imgconv.core.text import PathLike
from imgconv.sources.tables import LABEL_HEADINGS, read_table

MAX_IMPLIED = 65_536
MAX_CLASSES = 1 << 20

Classes = int | PathLike | Sequence[str] | None
Where = Callable[[int], str]

_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_MISSING = ("nan", "na", "n/a", "#n/a", "null", "none", "-", "?")


class Encoded(NamedTuple):
    indices: list[int]
    classes: list[str]
    notes: list[str]


def as_number(label: str) -> float | None:
    return float(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


def classes_file(classes: Classes) -> str | None:
    if isinstance(classes, os.PathLike) or (isinstance(classes, str) and as_number(classes) is None):
        return os.fspath(classes)
    return None


def read_classes(classes: Classes) -> list[str] | None:
    """Class names in order, from a count, a list, a text or JSON file, or an earlier output."""
    if classes is None:
        return None
    if path := classes_file(classes):
        names = _from_file(Path(path))
    elif isinstance(classes, str) or not hasattr(classes, "__len__"):
        count = notation.integer("--classes", classes)
        if count > MAX_CLASSES:
            raise UsageError(f"--classes {count} is past the limit of {MAX_CLASSES:,}.")
        return list(map(str, range(count)))
    else:
        names = list(map(str, classes))  # type: ignore[arg-type]
    if twice := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise ImgconvError(f"{path or 'classes'} lists {listed(twice)} more than once.")
    if not names:
        raise ImgconvError(f"{path or 'classes'} names no class.")
    return names


def _from_file(path: Path) -> list[str]:
    suffix = path.suffix.lower()
    if suffix in (".json", ".npy", ".npz", ".safetensors") and path.is_file():
        document = read_json(path) if suffix == ".json" else None
        if isinstance(document, list):
            return list(map(str, document))
        return find_manifest(path, document).classes or []
    table = read_table(path, within_cell="," if suffix not in (".csv", ".tsv") else None)
    rows = [row.cells for row in table.rows]
    if table.width == 1 and len(rows) == 1 and "," in rows[0][0]:
        rows = [[name.strip() for name in rows[0][0].split(",")]]
    if len(rows) == 1:  # all on one line
        return rows[0]
    if table.width == 1:
        rows = [re.split(r"(?<=[0-9])(?:[:.]?\s+|,\s*)", row[0], maxsplit=1) for row in rows]
    # `index,name` rows, under whatever title and header, say their own order.
    for index in (0, 1):
        body = [row for row in rows if len(row) == 2 and row[index].isascii() and row[index].isdigit()]
        if body and body == rows[-len(body) :] and len(rows) - len(body) <= 3 and len(body) > 1:
            order = {int(row[index][:9]): row[1 - index] for row in body}
            if sorted(order) == list(range(len(body))):
                return [order[place] for place in range(len(body))]
            if table.width > 1 or sorted(order) == list(range(1, len(body) + 1)):
                raise ImgconvError(
                    f"{path} numbers its classes, but not as 0 to {len(body) - 1}. List the names alone."
                )
    if table.width > 1:
        raise ImgconvError(f"{path} has {table.width} columns. Give one class name to a line.")
    for row in table.rows[:3]:
        if row.cells[0].casefold().rstrip(":") in (*LABEL_HEADINGS, "name", "names"):
            raise ImgconvError(
                f"{table.where(row)}: {row.cells[0]!r} could be a header or a class, and a header would shift "
                "every index. Remove the line, or give the classes as a JSON list."
            )
    return [row.cells[0] for row in table.rows]


def encode(labels: Sequence[str], classes: list[str] | None, where: Where, always_names: bool = False) -> Encoded:
    """`where` says where the label at a position came from, for messages."""
    firsts: dict[str, int] = {}
    for position, label in enumerate(labels):
        firsts.setdefault(label, position)
    numbers = {} if always_names else {label: as_number(label) for label in firsts}
    words = [label for label, number in numbers.items() if number is None]
    if words and len(words) < len(numbers) and not classes:
        for word in words:
            if word.casefold() in _MISSING:
                raise ImgconvError(f"{where(firsts[word])}: the label is {word!r} where the others are numbers.")
    numbered_classes = classes is not None and any(as_number(name) is not None for name in classes)
    if numbers and not words and (not numbered_classes or classes == list(map(str, range(len(classes or ()))))):
        count = len(classes) if classes else None
        table = {label: check_index(numbers[label] or 0, count, where, firsts[label]) for label in firsts}
        classes = classes or list(map(str, range(max(table.values()) + 1)))
        return Encoded([table[label] for label in labels], classes, [])
    notes = [] if classes else _doubts(sorted(firsts), len(numbers) - len(words))
    classes = classes or sorted(firsts)
    places = {_normal(name): index for index, name in enumerate(classes)}
    exact = {name: index for index, name in enumerate(classes)}
    table = {label: exact.get(label, places.get(_normal(label), -1)) for label in firsts}
    if unknown := [label for label, index in table.items() if index < 0]:
        others = f" Also unknown: {listed([repr(label) for label in unknown[1:]])}." if unknown[1:] else ""
        raise ImgconvError(
            f"{where(firsts[unknown[0]])}: {unknown[0]!r} is not one of the "
            f"{counted(len(classes), 'class', 'classes')} ({listed(classes)}).{others}"
        )
    return Encoded([table[label] for label in labels], classes, notes)


def check_index(number: float, count: int | None, where: Where, position: int) -> int:
    shown = notation.spell([number])
    if not float(number).is_integer() or number < 0:
        way_out = " If it marks unlabelled items, add --ignore." if number < 0 else ""
        raise ImgconvError(f"{where(position)}: {shown} is not a class index, a whole number from 0 up.{way_out}")
    if count is not None and number >= count:
        raise ImgconvError(f"{where(position)}: index {shown} is too large for {count} classes (0 to {count - 1}).")
    if count is None and number >= MAX_IMPLIED:
        raise ImgconvError(
            f"{where(position)}: index {shown} implies over {MAX_IMPLIED:,} classes. "
            "Are these ids rather than labels? If not, give the count with --classes."
        )
    return int(number)


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _doubts(names: list[str], numeric: int) -> list[str]:
    notes = []
    if 0 < numeric < len(names):
        word = next(name for name in names if as_number(name) is None)
        notes.append(f"not every label is a number ({word!r} is not), so all are names, sorted as text")
    elif all(name.isdigit() for name in names) and names != sorted(names, key=part_key):
        notes.append(
            f"the numeric class names sort as text ({listed(names)}), as in torchvision; "
            "--classes FILE sets another order"
        )
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(repr(name))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        notes.append(f"these are separate classes, though spelt nearly alike: {listed(alike)}")
    return notes
