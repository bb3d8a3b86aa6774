"""What Parquet and Arrow share: pyarrow's typed columns, with Hugging Face's features, read a batch at a time."""

import json
from collections.abc import Collection, Hashable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from imgconv.core import extras, remote
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.sources.source import Member, Reader
from imgconv.sources.streams import open_binary
from imgconv.sources.tables import Embedded, Row, Table, as_text, plain_heading


class Columnar(Reader):
    """A format gives `open`, `batches` and, where it can tell without reading them, `has_nulls`."""

    one_way = True

    def __init__(self, archive: str, part: Hashable = None) -> None:
        self.archive, self.column = archive, str(part)
        self.pyarrow = extras.require("pyarrow", "parquet", f"reading {remote.shown(archive)}")
        with os_errors("read", archive):  # pyarrow's own file saves a copy of each page
            self.file = open_binary(archive) if remote.is_url(archive) else self.pyarrow.OSFile(archive)
        self._rest: Iterator[tuple[int, Any]] = iter(())
        self._start = 0
        self._values: Any = ()
        """The images of one batch, from the row `_start`."""
        try:
            with self.damage():
                self.schema = self.open()
        except BaseException:
            self.file.close()
            raise

    def open(self) -> Any:
        """The schema."""
        raise NotImplementedError

    def batches(self, columns: list[str], row: int = 0) -> Iterator[tuple[int, Any]]:
        """Tables of a few rows with the number of their first, from `row` or before. `a.b` is a field of a struct."""
        raise NotImplementedError

    def has_nulls(self, column: str) -> bool:
        return True

    def is_near(self, start: int, row: int) -> bool:
        """Whether reading on from `start` is the quickest way to `row`."""
        return True

    def read(self, member: Member) -> bytes:
        row = member.position
        with self.damage():
            if not len(self._values) or row < self._start or not self.is_near(self._start, row):
                self._rest, self._start, self._values = self.batches([self.column], row), 0, ()
            while row >= self._start + len(self._values):
                self._start, batch = next(self._rest)
                self._values = _flat(batch)[self.column]
            return self._values[row - self._start].as_py() or b""

    def close(self) -> None:
        self._rest, self._values = iter(()), ()
        self.file.close()

    @contextmanager
    def damage(self) -> Iterator[None]:
        try:
            yield
        except (ImgconvError, MemoryError):
            raise
        except Exception as error:  # pyarrow's own, and those of the file under it
            if remote.is_url(self.archive):
                with remote.errors("read the table", self.archive):
                    raise
            self.file.seek(0)
            is_pointer = self.file.read(23) == b"version https://git-lfs"
            way_out = "It is a Git LFS pointer: run `git lfs pull`." if is_pointer else "Is it fully downloaded?"
            cause = " ".join(str(error).split()).rstrip(".") or "it ends too early"
            raise ImgconvError(f"the table {self.archive} cannot be read ({cause}). {way_out}") from error


def read_table(format: type[Columnar], path: str, headings: Collection[str] | None) -> Table:
    """Every column's heading, but only the cells under `headings`, and no image's bytes."""
    with closing(format(path)) as file, file.damage():
        # Not `empty_table`, which imports pandas where that is installed.
        types, flat = file.pyarrow.types, _flat(file.pyarrow.Table.from_batches([], file.schema)).schema
        binary = (types.is_binary, types.is_large_binary, types.is_binary_view)
        images = [field.name for field in flat if any(test(field.type) for test in binary)]
        paths = {name: name.removesuffix("bytes") + "path" for name in images if name.endswith(".bytes")}
        shown = [name for name in flat.names if name not in paths.values()]
        table = Table(path, [], list(range(len(shown))), Row(0, [n.removesuffix(".bytes") for n in shown]), unit="row")
        classes = dict(_class_labels(_features(file.schema.metadata or {})))
        table.class_names = {at: names for at, name in enumerate(shown) if (names := classes.get(name))}

        def is_wanted(at: int, name: str) -> bool:
            asked = headings is None or {plain_heading(name), str(at)} & set(map(plain_heading, headings))
            return bool(asked or at in table.class_names or (not images and not types.is_nested(flat.field(name).type)))

        texts = [paths.get(n) if n in images else n if is_wanted(at, n) else None for at, n in enumerate(shown)]
        texts = [name if name in flat.names else None for name in texts]
        checked = [name for name in images if file.has_nulls(name)]
        absent: dict[str, set[int]] = {name: set() for name in images}
        for start, nested in file.batches([*filter(None, texts), *checked]):
            batch = _flat(nested)
            columns = [map(as_text, batch[name].to_pylist()) if name else [""] * len(batch) for name in texts]
            table.rows += [Row(line, cells) for line, cells in enumerate(zip(*columns, strict=True), start)]
            for name in checked:
                if batch[name].null_count:
                    absent[name].update(line for line, value in enumerate(batch[name], start) if not value.is_valid)
        table.embedded = {shown.index(name): Embedded(format, name, frozenset(absent[name])) for name in images}
        return table


def _flat(table: Any) -> Any:
    """Each field of a struct as a column of its own."""
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table


def _features(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    return dict(json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features") or {})


def _class_labels(feature: Any, column: str = "") -> Iterator[tuple[str, list[str]]]:
    """Each ClassLabel's column and names. `datasets` has written a list of them as `[...]`, Sequence and List."""
    if isinstance(feature, list):
        yield from _class_labels(feature[0], column)
    elif not isinstance(feature, dict):
        return
    elif feature.get("_type") == "ClassLabel":
        yield column, list(map(str, feature.get("names") or range(feature.get("num_classes") or 0)))
    elif "_type" in feature:
        yield from _class_labels(feature.get("feature"), column)
    else:
        for key, inner in feature.items():
            yield from _class_labels(inner, f"{column}.{key}" if column else key)
