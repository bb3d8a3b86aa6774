"""What all writers share: the record of the arrays, and staging the manifest."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from imgconv.containers import ownership
from imgconv.containers.manifest import Manifest
from imgconv.containers.manifest_keys import ArrayInfo
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.page import Array, name_of
from imgconv.recipe import Recipe


@dataclass(frozen=True)
class Forecast:
    """What is known of an output before its first sample. `open_writer` explains each."""

    recipe: Recipe | None
    count: int | None
    expected: int
    alone: bool
    batched: bool


class Writer:
    """Call `append` for each block and `finish` once, inside a `with` block. Then commit the staging."""

    def __init__(self, output: Output, staging: Staging, forecast: Forecast) -> None:
        self.output, self.staging, self.forecast = output, staging, forecast
        self.main = "images" if forecast.recipe else "labels"
        self.arrays: dict[str, ArrayInfo] = {}
        self.opened = ExitStack()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        # After a failure, closing may fail too, as on a full disk. The first cause is the one to tell.
        with suppress(OSError, ValueError, ImgconvError):
            self.opened.close()

    def append(self, name: str, block: Array, index: str | None = None) -> None:
        """Add rows to an array: one per sample, or for a ragged array as its `index` array assigns them."""
        dtype, row_shape = name_of(block.dtype), list(block.shape[1:])
        info = self.arrays.setdefault(name, ArrayInfo(dtype=dtype, row_shape=row_shape, index=index))
        if info["dtype"] != dtype:
            info["dtype"] = None
        if info["row_shape"] != row_shape:
            info["row_shape"] = None
        with self._errors():
            self.add(name, block)

    def finish(self, manifest: Manifest) -> int:
        """Complete the manifest, stage it with the arrays, and give the size of those."""
        if self.main not in self.arrays:  # a shard whose every file was skipped
            self.append(self.main, np.empty(0, np.uint8))
        manifest.arrays = {self.main: self.arrays[self.main], **self.arrays}
        with self._errors():
            return self.end(manifest)

    def start(self) -> None:
        """Refuse what can be refused before any image is converted."""
        if self.output.is_remote:
            self.output.path.exists()  # fails with a wrong address or key
        ownership.check_manifest_file(self.output)

    def add(self, name: str, block: Array) -> None:
        raise NotImplementedError

    def end(self, manifest: Manifest) -> int:
        raise NotImplementedError

    def publish(self, manifest: Manifest, staged: Mapping[str, Path]) -> None:
        """Stage the manifest. `staged` has the arrays' files, by their names in the output's folder."""
        output, staging = self.output, self.staging
        if output.manifest and output.manifest_file:
            with staging.create(output.manifest_file, last=True) as file:
                file.writelines(piece.encode() for piece in manifest.text())
        staging.claim(partial(ownership.settle, output, staged, staging.notes), output.marker)

    def _errors(self) -> AbstractContextManager[None]:
        return os_errors("write", "stdout" if self.output.is_stdout else self.output.path)
