"""Parquet, which is stored in groups of rows."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from importlib import import_module
from itertools import accumulate
from typing import Any

from imgconv.sources.columnar import Columnar, read_table
from imgconv.sources.tables import Table

_BATCH_BYTES = 1 << 22
_MOST_ROWS = 4096


class Parquet(Columnar):
    def open(self) -> Any:
        # With a buffer, pyarrow reads a page at a time, and not a column's whole group.
        reader = import_module("pyarrow.parquet").ParquetFile
        self._table = reader(self.file, buffer_size=1 << 20, pre_buffer=False)
        self._groups = list(map(self._table.metadata.row_group, range(self._table.num_row_groups)))
        self._starts = [0, *accumulate(group.num_rows for group in self._groups)]
        return self._table.schema_arrow

    def batches(self, columns: list[str], row: int = 0) -> Iterator[tuple[int, Any]]:
        for number in range(bisect_right(self._starts, row) - 1, len(self._groups)):
            start, group = self._starts[number], self._groups[number]
            size = sum(chunk.total_uncompressed_size for chunk in _chunks(group, columns))
            rows = max(1, min(_BATCH_BYTES * group.num_rows // (size or 1), _MOST_ROWS))
            if self.column in columns:  # repeated images are stored once, so their size can mislead
                rows = min(rows, 64)
            for batch in self._table.iter_batches(rows, [number], columns, use_threads=False):
                yield start, self.pyarrow.Table.from_batches([batch])
                start += batch.num_rows

    def is_near(self, start: int, row: int) -> bool:
        return bisect_right(self._starts, row) <= bisect_right(self._starts, start) + 1

    def has_nulls(self, column: str) -> bool:
        found = [chunk.statistics for group in self._groups for chunk in _chunks(group, [column])]
        return any(counts is None or not counts.has_null_count or counts.null_count for counts in found)


def read(path: str, headings: Collection[str] | None = None) -> Table:
    return read_table(Parquet, path, headings)


def _chunks(group: Any, columns: list[str]) -> list[Any]:
    return [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema in columns]
