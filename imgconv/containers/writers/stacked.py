"""All samples stacked in one file. The main array streams into it if its container allows; the rest wait in spools."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO

from imgconv.containers.base import Heading, Packer
from imgconv.containers.formats.npy import header
from imgconv.containers.manifest import Manifest, fingerprint
from imgconv.containers.streams import Spool, Stream
from imgconv.containers.table import companion
from imgconv.containers.writers.base import Writer
from imgconv.core import layouts, stdio
from imgconv.core.page import Array
from imgconv.core.remote import Location


class StackedWriter(Writer):
    file: IO[bytes]
    disk: Location | None
    """Where the spools go."""
    is_seekable: bool

    def start(self) -> None:
        super().start()
        self.packer: Packer | None = None
        self.spools: dict[str, Spool] = {}

    def add(self, name: str, block: Array) -> None:
        count, size = self.forecast.count, 0 if self.arrays[name]["index"] else block[:1].nbytes
        if name == self.main and self._joins_rows(block):
            block, count = block.reshape(-1, block.shape[-1]), None
        if name not in self.spools and not (name == self.main and self.packer):
            self._begin(name, Stream(block.dtype, block.shape[1:], count, ()), size * self.forecast.expected)
        if name == self.main and self.packer:
            self.packer.append(block)
        else:
            self.spools[name].add(block)

    def pack(self, manifest: Manifest) -> dict[str, Stream]:
        """Finish the file, and give the arrays that it could not hold."""
        streams = {name: spool.replay() for name, spool in self.spools.items()}
        main = streams.pop(self.main, None)
        inside = streams if self.output.container.holds_many else {}
        if main is not None:
            self.packer = self._packer(main, inside, manifest.classes)
            for block in main.blocks:
                self.packer.append(block)
        assert self.packer is not None
        self.packer.finish(manifest, inside)
        self.file.flush()
        return {name: stream for name, stream in streams.items() if name not in inside}

    def _joins_rows(self, block: Array) -> bool:
        """In the `rows` layout, the samples' rows follow one another with no N axis."""
        return self.forecast.recipe is not None and self.forecast.recipe.layout == layouts.ROWS and block.ndim == 3

    def _begin(self, name: str, stream: Stream, size: int) -> None:
        output, copies = self.output, 0 if self.output.compress or self.output.is_stdout else 1
        can_start = output.container.can_start(stream.count is not None, self.forecast.alone, self.is_seekable)
        if name == self.main and can_start:
            if copies:
                self.staging.require(self.disk, size)
                _preallocate(self.file, (stream.count or 0) * stream.sample_bytes)
            self.packer = self._packer(stream, {}, None)
        else:
            self.staging.require(self.disk, size * (copies + 1))
            self.spools[name] = Spool(self.staging.temporary(self.disk), stream)

    def _packer(self, main: Stream, others: dict[str, Stream], classes: list[str] | None) -> Packer:
        output, recipe = self.output, self.forecast.recipe
        main = replace(main, batched=self.forecast.batched)
        heading = Heading(self.main, main, output.path.stem, recipe, classes, others, output.compress, output.manifest)
        assert output.container.packer is not None
        return self.opened.enter_context(closing(output.container.packer(self.file, heading)))


class FileWriter(StackedWriter):
    is_seekable = True

    def start(self) -> None:
        super().start()
        self.staged, self.target = self.staging.reserve(self.output.path)
        self.disk = self.target.parent
        self.file = self.opened.enter_context(self.staged.open("w+b"))

    def end(self, manifest: Manifest) -> int:
        output = self.output
        beside = self.pack(manifest)
        self.opened.close()
        self.staging.place(self.staged, self.target)
        staged = {output.path.name: self.staged}
        for name, stream in beside.items():
            path = companion(output.path, name)
            with self.staging.create(path) as file:
                file.write(header(stream.dtype, stream.shape))
                stream.write(file)
            staged[path.name] = Path(file.name)
        if output.manifest_file:
            manifest.files = {name: fingerprint(path) for name, path in staged.items()}
        self.publish(manifest, staged)
        return sum(path.stat().st_size for path in staged.values())


class StdoutWriter(StackedWriter):
    is_seekable = False
    disk = None

    def start(self) -> None:
        super().start()
        self.file = stdio.output()
        self.size = self.output.container.header_bytes

    def add(self, name: str, block: Array) -> None:
        super().add(name, block)
        self.size += block.nbytes

    def end(self, manifest: Manifest) -> int:
        self.pack(manifest)
        return self.size


def _preallocate(file: IO[bytes], size: int) -> None:
    """Linux writes a file faster when its blocks are already there.

    This is the bare call: os.posix_fallocate would write every block where a file system lacks it.
    """
    if sys.platform == "linux" and size > 1 << 24:
        import ctypes

        keep_size = 1
        ctypes.CDLL(None).fallocate(file.fileno(), keep_size, ctypes.c_int64(0), ctypes.c_int64(size))
