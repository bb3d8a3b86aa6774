"""From labels as text to class indices. Whole numbers are indices; other labels are names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from imgconv.containers.lookup import find_manifest
from imgconv.containers.manifest import read_json
from imgconv.containers.tensors import is_tensor_file
from imgconv.core import notation, remote
from imgconv.core.errors import ImgconvError, UsageError, counted, listed
from imgconv.core.order import part_key
from imgconv.core.text import PathLike, portable
from imgconv.sources.formats.delimited import read_table
from imgconv.sources.tables import LABEL_HEADINGS, MISSING, Row, Table, as_number, folded, is_position
from imgconv.transform.onehot import IGNORED

MAX_IMPLIED = 65_536
MAX_CLASSES = 1 << 20
_MOST_ABOVE = 3  # a header and its title

Classes = int | PathLike | Sequence[str] | Mapping[Any, Any] | None
Where = Callable[[int], str]


class Encoded(NamedTuple):
    indices: list[int]
    classes: list[str]
    notes: list[str]


class Advice(NamedTuple):
    """A command's ways out, where a number is no class index."""

    negative: str = ""
    fraction: str = ""


_NO_ADVICE = Advice()


def classes_file(classes: Classes) -> str | None:
    if isinstance(classes, os.PathLike) or (isinstance(classes, str) and as_number(classes) is None):
        return os.fspath(classes)
    return None


def read_classes(classes: Classes, of_boxes: list[str] | None = None) -> list[str] | None:
    """Class names in order, from a count, a list, a mapping, a text or JSON file, or an earlier output.

    `of_boxes` are the annotations' own, where the classes are for boxes. Only those may have a name twice, as
    Roboflow's COCO files do.
    """
    if classes is None:
        return None
    if path := classes_file(classes):
        names = _from_file(path, of_boxes is not None)
    elif isinstance(classes, Mapping):
        names = _from_mapping(classes, "classes")
    elif isinstance(classes, set | frozenset):  # its order changes from run to run
        raise UsageError("classes needs an order, so give a list, not a set.")
    elif isinstance(classes, str) or not hasattr(classes, "__len__"):
        count = notation.integer("--classes", classes)
        if count > MAX_CLASSES:
            raise UsageError(f"--classes {count} is past the limit of {MAX_CLASSES:,}.")
        return list(map(str, range(count)))
    else:
        names = list(map(str, classes))  # type: ignore[arg-type]
    twice = [repr(name) for name, count in Counter(names).items() if count > 1]
    if twice and names != of_boxes:
        raise ImgconvError(f"{remote.shown(path or 'classes')} lists {listed(twice)} more than once.")
    if not names:
        raise ImgconvError(f"{remote.shown(path or 'classes')} names no class.")
    return names


def _from_file(given: str, of_boxes: bool) -> list[str]:
    path = remote.locate(given)
    document = read_json(path) if path.suffix.lower() == ".json" and path.is_file() else None
    if isinstance(document, list):
        return list(map(str, document))
    if isinstance(document, dict) and "format_version" not in document:
        return _from_mapping(document.get("id2label", document), path)
    if document is not None or path.is_dir() or (path.is_file() and is_tensor_file(path)):
        manifest = find_manifest(path, document)
        return (manifest.box_classes if of_boxes else None) or manifest.classes or []
    table = read_table(given, within_cell="," if path.suffix.lower() not in (".csv", ".tsv") else None)
    if len(table.rows) == 1:  # all on one line
        cells = table.rows[0].cells
        return [name.strip() for name in cells[0].split(",")] if table.width == 1 else list(cells)
    if numbered := _numbered(table):
        return numbered
    if table.width > 1:
        raise ImgconvError(f"{table.name} has {table.width} columns. Give one class name to a line.")
    for row in table.rows[:_MOST_ABOVE]:
        if row.cells[0].casefold().rstrip(":") in (*LABEL_HEADINGS, "name", "names"):
            raise ImgconvError(
                f"{table.where(row)}: {row.cells[0]!r} could be a header or a class, and a header would shift "
                "every index. Remove the line, or give the classes as a JSON list."
            )
    return [row.cells[0] for row in table.rows]


def _from_mapping(mapping: object, origin: object) -> list[str]:
    """transformers' `id2label` has a name for each index. torchvision's `class_to_idx` has an index for each name."""
    pairs = list(mapping.items()) if isinstance(mapping, Mapping) else []
    if all(isinstance(value, Integral) for _, value in pairs):
        pairs = [(index, str(name)) for name, index in pairs]
    order = {str(index): name for index, name in pairs}
    names = [name for index in range(len(pairs)) if isinstance(name := order.get(str(index)), str)]
    if len(names) < len(pairs):
        raise ImgconvError(f"{origin} needs a list of the classes, or a name for each index from 0, as in id2label.")
    return names


def _numbered(table: Table) -> list[str] | None:
    """Rows of `index,name` or `name,index` say their own order."""
    rows = table.rows
    if table.width == 1:
        rows = [Row(row.line, re.split(r"(?<=[0-9])(?:[:.]?\s+|,\s*)", row.cells[0], maxsplit=1)) for row in rows]
    for column in (0, 1):
        pairs, is_numbered = Table(table.path, rows, [0, 1]), partial(_is_numbered, column)
        above = pairs.find_header(is_data=is_numbered)
        if len(above) > _MOST_ABOVE or len(pairs.rows) < 2 or not all(map(is_numbered, pairs.rows)):
            continue
        order, count = {int(row.cells[column]): row.cells[1 - column] for row in pairs.rows}, len(pairs.rows)
        if sorted(order) == list(range(count)):
            return [order[index] for index in range(count)]
        if table.width > 1 or sorted(order) == list(range(1, count + 1)):
            raise ImgconvError(f"{table.name} numbers its classes, but not as 0 to {count - 1}. List the names alone.")
    return None


def _is_numbered(column: int, row: Row) -> bool:
    return len(row.cells) == 2 and is_position(row.cells[column])


def encode_indices(labels: Sequence[str], names: list[str], classes: list[str] | None, where: Where) -> Encoded:
    """For labels that are indices into their own file's `names`, where -1 is no label. `classes` may reorder them."""
    numbers = [as_number(label) for label in labels]
    if None in numbers:
        return encode(labels, classes or names, where, always_names=True)
    places = [at for at, number in enumerate(numbers) if number != IGNORED]
    indices = [check_index(numbers[at] or 0, len(names), where, at) for at in places]
    if classes and not _are_unnamed(classes) and not _are_unnamed(names):
        indices = encode([names[index] for index in indices], classes, lambda at: where(places[at]), True).indices
    elif classes:
        indices = [check_index(index, len(classes), where, at) for at, index in zip(places, indices, strict=True)]
    by_place = dict(zip(places, indices, strict=True))
    return Encoded([by_place.get(at, IGNORED) for at in range(len(labels))], classes or names, [])


def _are_unnamed(classes: list[str]) -> bool:
    return classes == list(map(str, range(len(classes))))


def encode(
    labels: Sequence[str],
    classes: list[str] | None,
    where: Where,
    always_names: bool = False,
    advice: Advice = _NO_ADVICE,
) -> Encoded:
    """`where` says where the label at a position came from."""
    firsts: dict[str, int] = {}
    for position, label in enumerate(labels):
        firsts.setdefault(label, position)
    numbers = {} if always_names else {label: as_number(label) for label in firsts}
    words = [label for label, number in numbers.items() if number is None]
    if words and len(words) < len(numbers) and not classes:
        for word in words:
            if word.casefold() in MISSING:
                raise ImgconvError(f"{where(firsts[word])}: the label is {word!r} where the others are numbers.")
    numbered_classes = classes is not None and any(as_number(name) is not None for name in classes)
    if numbers and not words and (not numbered_classes or _are_unnamed(classes or [])):
        count = len(classes) if classes else None
        table = {label: check_index(numbers[label] or 0, count, where, firsts[label], advice) for label in firsts}
        classes = classes or list(map(str, range(max(table.values()) + 1)))
        return Encoded([table[label] for label in labels], classes, [])
    notes = [] if classes else _doubts(sorted(firsts), len(numbers) - len(words))
    classes = classes or sorted(firsts)
    places = {portable(name): index for index, name in enumerate(classes)}
    exact = {name: index for index, name in enumerate(classes)}
    table = {label: exact.get(label, places.get(portable(label), -1)) for label in firsts}
    if unknown := [label for label, index in table.items() if index < 0]:
        others = f" Also unknown: {listed([repr(label) for label in unknown[1:]])}." if unknown[1:] else ""
        raise ImgconvError(
            f"{where(firsts[unknown[0]])}: {unknown[0]!r} is not one of the "
            f"{counted(len(classes), 'class', 'classes')} ({listed(classes)}).{others}"
        )
    return Encoded([table[label] for label in labels], classes, notes)


def check_index(number: float, count: int | None, where: Where, position: int, advice: Advice = _NO_ADVICE) -> int:
    shown = notation.spell([number])
    if not float(number).is_integer() or number < 0:
        way_out = advice.negative if float(number).is_integer() else advice.fraction
        raise ImgconvError(f"{where(position)}: {shown} is not a class index, a whole number from 0 up.{way_out}")
    if count is not None and number >= count:
        raise ImgconvError(f"{where(position)}: index {shown} is too large for {count} classes (0 to {count - 1}).")
    if count is None and number >= MAX_IMPLIED:
        raise ImgconvError(
            f"{where(position)}: index {shown} implies over {MAX_IMPLIED:,} classes. "
            "Are these ids rather than labels? If not, give the count with --classes."
        )
    return int(number)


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
        spellings.setdefault(folded(name), []).append(repr(name))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        notes.append(f"these are separate classes, though spelt nearly alike: {listed(alike)}")
    return notes
