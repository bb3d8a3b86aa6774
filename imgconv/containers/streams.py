"""Arrays on their way to a file, a block of samples at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.core.page import Array
from imgconv.transform.onehot import one_hot

_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Stream:
    dtype: np.dtype[Any]
    sample_shape: tuple[int, ...]
    count: int | None
    """None until the last block, where files may be skipped or hold several samples."""
    blocks: Iterable[Array]
    batched: bool = True
    """Whether the array has an N axis."""

    @classmethod
    def of(cls, array: Array) -> "Stream":
        return cls(array.dtype, array.shape[1:], len(array), [array])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count or 0, *self.sample_shape) if self.batched else self.sample_shape

    @property
    def sample_bytes(self) -> int:
        return math.prod(self.sample_shape) * self.dtype.itemsize

    def write(self, file: IO[bytes]) -> int:
        """Write the bare bytes, and say how many samples there were."""
        count = 0
        for block in self.blocks:
            file.write(as_bytes(block))
            count += len(block)
        return count


def as_bytes(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class Spool:
    """Blocks parked in a file until their turn comes, or until their number is known."""

    def __init__(self, path: Path, like: Stream) -> None:
        self.path, self.like = path, like
        self.count = 0

    def add(self, block: Array) -> None:
        with open(self.path, "ab") as file:
            file.write(as_bytes(block))
        self.count += len(block)

    def replay(self) -> Stream:
        return replace(self.like, count=self.count, blocks=self._blocks())

    def _blocks(self) -> Iterator[Array]:
        size = self.like.sample_bytes
        step = max(1, _BLOCK_BYTES // max(size, 1))
        for start in range(0, self.count, step):
            count = min(step, self.count - start)
            data = np.fromfile(self.path, np.uint8, count * size, offset=start * size)
            yield data.view(self.like.dtype).reshape(count, *self.like.sample_shape)


class Batch(NamedTuple):
    images: Array
    masks: Array | None = None


@dataclass
class Contents:
    """What a sink is given to write."""

    batches: Iterator[Batch]
    """At least one, though it may hold no sample."""
    count: int | None
    finish: Callable[[], Manifest]
    """Called once the batches have run out."""
    batched: bool = True
    labelled: bool = False
    onehot: bool = False
    name: str = "images"
    expected: int = 0
    """About how many samples to expect where `count` is None, for the check of disk space."""


class Stack:
    """Contents as stacked arrays: the main one streams, and the others follow it."""

    def __init__(self, contents: Contents, new_spool: Callable[[int], Path]) -> None:
        """`new_spool` names a temporary file, for samples of the given size."""
        self._contents, self._new_spool = contents, new_spool
        first = next(contents.batches)
        self._masks = (
            None if first.masks is None else Spool(new_spool(first.masks[:1].nbytes), Stream.of(first.masks[:0].copy()))
        )
        self.name = contents.name
        self.has_others = contents.labelled or first.masks is not None
        self.sample_bytes = sum(array[:1].nbytes for array in first if array is not None)
        blocks = self._blocks(chain([first], contents.batches))
        self.main = Stream(first.images.dtype, first.images.shape[1:], contents.count, blocks, contents.batched)

    def _blocks(self, batches: Iterable[Batch]) -> Iterator[Array]:
        for images, masks in batches:
            if self._masks and masks is not None:
                self._masks.add(masks)
            yield images

    def counted(self, always: bool = False) -> Stream:
        """The main array with its count known, through a spool if need be."""
        if self.main.count is not None and not always:
            return self.main
        spool = Spool(self._new_spool(self.main.sample_bytes), self.main)
        for block in self.main.blocks:
            spool.add(block)
        return spool.replay()

    def finish(self) -> tuple[Manifest, dict[str, Stream]]:
        """Once the main array is written: the manifest, and the labels and masks."""
        manifest = self._contents.finish()
        others = {}
        if manifest.labels is not None:
            labels = np.array(manifest.labels, np.int64)
            count = len(manifest.classes or ())
            others["labels"] = _one_hot_rows(labels, count) if self._contents.onehot else Stream.of(labels)
        if self._masks:
            others["masks"] = self._masks.replay()
        return manifest, others


def _one_hot_rows(labels: Array, classes: int) -> Stream:
    dtype, step = np.dtype(np.float32), max(1, _BLOCK_BYTES // (4 * classes))
    blocks = (one_hot(labels[at : at + step, None], classes, dtype) for at in range(0, len(labels), step))
    return Stream(dtype, (classes,), len(labels), blocks)
