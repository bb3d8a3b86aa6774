"""Arrays on their way to a file, a block of samples at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from imgconv.core.page import Array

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
