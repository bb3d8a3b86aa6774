"""Converted samples in the form that travels from a worker to the sink."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import IO, Any, NamedTuple

import numpy as np

from imgconv.containers.streams import as_bytes
from imgconv.core.errors import os_errors
from imgconv.core.page import Array
from imgconv.transform.sample import Origin

_WORTH_STACKING = 1 << 16


class Sample(NamedTuple):
    array: Array
    origin: Origin
    page: int = 0
    mask: Array | None = None


class Run(NamedTuple):
    """Consecutive samples of one shape and type, stacked."""

    images: Array
    masks: Array | None
    positions: list[int]
    """Of each sample's source, within the chunk."""
    pages: list[int]
    origins: list[Origin]


@dataclass
class Chunk:
    done: int = 0
    """How many sources were dealt with. A chunk that fills up ends early."""
    runs: Iterable[Run] = ()
    failures: list[tuple[int, str]] = field(default_factory=list)
    losses: list[tuple[int, dict[str, int]]] = field(default_factory=list)
    held: int = 0
    """Bytes of samples in memory."""
    weight: int = 0
    """Bytes decoded and produced: a measure of the work."""


def stacked(samples: list[Sample], positions: list[int]) -> list[Run]:
    """Small samples are copied together, so that all later steps cost once per run. Large ones stay apart."""

    def kind(index: int) -> object:
        array, origin, _, mask = samples[index]
        if array.nbytes > _WORTH_STACKING:
            return index
        return origin.image, origin.white, array.dtype, None if mask is None else (mask.shape, mask.dtype)

    runs = []
    for _, group in groupby(range(len(samples)), kind):
        first, *rest = group
        span = slice(first, first + len(rest) + 1)
        arrays, origins, pages, masks = zip(*samples[span], strict=True)
        stacked_masks = None if masks[0] is None else _stack(masks)
        runs.append(Run(_stack(arrays), stacked_masks, positions[span], list(pages), list(origins)))
    return runs


def _stack(arrays: tuple[Array, ...]) -> Array:
    return arrays[0][None] if len(arrays) == 1 else np.array(arrays)


def spilled(samples: Iterable[Sample], position: int) -> Iterator[Run]:
    """Move a file's samples to a temporary file now, and give them back one by one later."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the samples have been given back)
    shells = []
    try:
        for sample in samples:
            with os_errors("write a temporary file in", tempfile.gettempdir()):
                shells.append(sample._replace(array=_park(file, sample.array), mask=_park(file, sample.mask)))
    except BaseException:
        file.close()
        raise

    def runs() -> Iterator[Run]:
        with file:
            file.seek(0)
            for shell in shells:
                sample = shell._replace(array=_fetch(file, shell.array), mask=_fetch(file, shell.mask))
                yield from stacked([sample], [position])

    return runs()


def blank_like(array: Array) -> Array:
    """The same shape and type, in no memory."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _park(file: IO[bytes], array: Array | None) -> Any:
    if array is None:
        return None
    file.write(as_bytes(array))
    return blank_like(array)


def _fetch(file: IO[bytes], like: Array | None) -> Any:
    return None if like is None else np.frombuffer(file.read(like.nbytes), like.dtype).reshape(like.shape)
