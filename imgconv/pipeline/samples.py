"""What goes into a worker and what comes out: items in, and samples out, stacked into batches."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from imgconv.containers.streams import as_bytes
from imgconv.core.errors import os_errors
from imgconv.core.page import Array
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin

IMAGES = "images"
FULL_CHUNK = 1 << 24
"""The bytes of samples after which a worker hands them over."""
_WORTH_STACKING = 1 << 16
_BYTES, _FORM = attrgetter("nbytes"), attrgetter("shape", "dtype")


class Item(NamedTuple):
    """A source, paired with one annotation for each field."""

    source: Source
    annotations: tuple[Any, ...] = ()
    problem: str | None = None
    """Why it cannot be converted, where that is known before it is opened."""
    rows: range | None = None
    """Where the previous output already holds its samples."""

    @property
    def files(self) -> Sequence[Source]:
        """What a worker reads: the source, and any annotation that is a file, such as a mask."""
        if not self.annotations:
            return (self.source,)
        return [part for part in (self.source, *self.annotations) if isinstance(part, Source)]

    def holding(self, files: Iterator[Source]) -> "Item":
        """With the next of these in place of each of its own files."""
        source = next(files)
        if source is self.source and not self.annotations:
            return self
        annotations = tuple([next(files) if isinstance(part, Source) else part for part in self.annotations])
        return Item(source, annotations, self.problem, self.rows)


class Key(NamedTuple):
    """Which part of its source a sample is, and where that landed."""

    origin: Origin
    page: int = 0
    orientation: int = 1
    """The EXIF turn that was applied."""
    source_bytes: int = 0


class Sample(NamedTuple):
    arrays: dict[str, Array]
    """The image first, then whatever its fields add."""
    key: Key

    @property
    def bytes(self) -> int:
        return sum(map(_BYTES, self.arrays.values()))


class Batch(NamedTuple):
    """Consecutive samples of one shape and type, stacked."""

    arrays: dict[str, Array]
    keys: list[Key]
    positions: list[int]
    """Of each sample's item, among those that the worker was given."""

    @classmethod
    def of(cls, sample: Sample, position: int = 0) -> "Batch":
        return cls({name: array[None] for name, array in sample.arrays.items()}, [sample.key], [position])


def stacked(samples: list[Sample], positions: list[int]) -> list[Batch]:
    """Small samples are copied together, so that all later steps cost once per batch. Large ones stay apart."""

    def kind(index: int) -> object:
        arrays, key = samples[index]
        if arrays[IMAGES].nbytes > _WORTH_STACKING:
            return index
        return key.origin.image, key.origin.white, *map(_FORM, arrays.values())

    batches = []
    for _, group in groupby(range(len(samples)), kind):
        first, *rest = group
        alike = samples[first : first + len(rest) + 1]
        if rest:
            arrays = {name: np.array([sample.arrays[name] for sample in alike]) for name in alike[0].arrays}
            batches.append(Batch(arrays, [sample.key for sample in alike], positions[first : first + len(alike)]))
        else:
            batches.append(Batch.of(alike[0], positions[first]))
    return batches


def spilled(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Move every sample to a temporary file now, and give them back one by one later."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the samples have been given back)
    blanks = []
    try:
        for arrays, key in samples:
            with os_errors("write a temporary file in", tempfile.gettempdir()):
                file.writelines(map(as_bytes, arrays.values()))
            blanks.append(Sample({name: blank_like(array) for name, array in arrays.items()}, key))
    except BaseException:
        file.close()
        raise

    def read(like: Array) -> Array:
        return np.frombuffer(file.read(like.nbytes), like.dtype).reshape(like.shape)

    def replayed() -> Iterator[Sample]:
        with file:
            file.seek(0)
            for arrays, key in blanks:
                yield Sample({name: read(blank) for name, blank in arrays.items()}, key)

    return replayed()


def blank_like(array: Array) -> Array:
    """The same shape and type, in no memory."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)
