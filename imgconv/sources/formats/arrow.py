"""Arrow: the stream that Hugging Face saves, or the file that is also called Feather."""

from collections.abc import Collection, Iterator
from typing import Any

from imgconv.sources.columnar import Columnar, read_table
from imgconv.sources.tables import Table


class Arrow(Columnar):
    def open(self) -> Any:
        self.file.seek(0)
        self._is_file = self.file.read(6) == b"ARROW1"
        self.file.seek(0)
        self._reader = (self.pyarrow.ipc.open_file if self._is_file else self.pyarrow.ipc.open_stream)(self.file)
        return self._reader.schema

    def batches(self, columns: list[str], row: int = 0) -> Iterator[tuple[int, Any]]:
        self.open()
        reader, start = self._reader, 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if self._is_file else reader:
            yield start, self.pyarrow.Table.from_batches([batch])
            start += batch.num_rows


def read(path: str, headings: Collection[str] | None = None) -> Table:
    return read_table(Arrow, path, headings)
