"""Statistics of a tensor in one pass and flat memory, accumulated stably in float64."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.core.page import Array, is_float
from imgconv.transform import kernel

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_PIECE = 1 << 22
_CACHED = 1 << 18
_KEPT = 1 << 17
_WORTH_HASHING = 16
_WORTH_THE_KERNEL = 256


@dataclass
class Moments:
    """One entry per channel. All but `nan` and `inf` cover the finite values."""

    count: Array
    mean: Array
    squares: Array
    """The sum of squared distances from the mean."""
    low: Array
    high: Array
    nan: Array
    inf: Array

    @classmethod
    def empty(cls, channels: int, dtype: np.dtype[Any]) -> "Moments":
        if is_float(dtype):
            low, high = np.full(channels, np.inf), np.full(channels, -np.inf)
        else:  # float64 would round the extremes of int64
            limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
            low, high = (
                np.full(channels, limits.max, limits.dtype),
                np.full(channels, limits.min, limits.dtype),
            )
        zeros = np.zeros(channels, np.int64)
        return cls(zeros, np.zeros(channels), np.zeros(channels), low, high, zeros.copy(), zeros.copy())

    def merge(self, other: "Moments", first: int = 0) -> None:
        """Take in another's channels from `first` on, by Chan's formula."""
        own = slice(first, first + len(other.count))
        total = self.count[own] + other.count
        share = other.count / np.maximum(total, 1)
        with np.errstate(all="ignore"):
            step = other.mean - self.mean[own]
            self.squares[own] += other.squares + step * (step * self.count[own] * share)
            self.mean[own] += step * share
        self.count[own] = total
        self.low[own], self.high[own] = (
            np.minimum(self.low[own], other.low),
            np.maximum(self.high[own], other.high),
        )
        self.nan[own] += other.nan
        self.inf[own] += other.inf

    def overall(self) -> "Moments":
        count = self.count.sum(keepdims=True)
        with np.errstate(all="ignore"):
            mean = (self.mean * (self.count / np.maximum(count, 1))).sum(keepdims=True)
            squares = (self.squares + self.count * (self.mean - mean) ** 2).sum(keepdims=True)
        sums = (self.nan.sum(keepdims=True), self.inf.sum(keepdims=True))
        return Moments(count, mean, squares, self.low.min(keepdims=True), self.high.max(keepdims=True), *sums)

    @property
    def std(self) -> Array:
        return np.asarray(np.where(self.low == self.high, 0, np.sqrt(self.squares / np.maximum(self.count, 1))))


class Measured(NamedTuple):
    moments: Moments
    spread: Array
    """Values taken evenly from the whole tensor: all of them, for a small one."""
    constant: Array
    """For each sample, whether all its values are the same."""
    marks: Array
    """For each sample, a 64-bit checksum. Empty where samples are too small for duplicates to mean much."""


class _Piece(NamedTuple):
    sample: int
    start: int
    samples: int
    first_channel: int
    channels: int
    length: int
    """Values per channel and sample."""


def _pieces(frames: Frames) -> Iterator[_Piece]:
    size, channels = frames.sample_size, frames.image.channels
    length = size // channels
    if size <= _PIECE:
        for sample in range(0, frames.count, _PIECE // size):
            yield _Piece(sample, sample * size, min(_PIECE // size, frames.count - sample), 0, channels, length)
        return
    for sample in range(frames.count):
        if frames.channels_last:
            step = max(1, _PIECE // channels)
            for at in range(0, length, step):
                yield _Piece(sample, sample * size + at * channels, 1, 0, channels, min(step, length - at))
            continue
        together = max(1, _PIECE // length)
        for channel in range(0, channels, together):
            for at in range(0, length, _PIECE):
                start = sample * size + channel * length + at
                yield _Piece(sample, start, 1, channel, min(together, channels - channel), min(_PIECE, length - at))


def measure(frames: Frames, mapper: Mapper = map, per_sample: bool = True) -> Measured:
    """`mapper` is `map`, or a parallel one that keeps the order."""
    from imagecodecs import deflate_crc32

    crc: Any = deflate_crc32
    tensor = frames.tensor
    total = Moments.empty(max(frames.image.channels, 1), tensor.dtype)
    tracked = frames.count if per_sample and frames.count > 1 and frames.sample_size >= _WORTH_HASHING else 0
    stride = tensor.size // _KEPT + 1
    while any(stride > 1 and np.gcd(stride, length) > 1 for length in frames.image):
        stride += 1  # so that it does not keep landing on one channel or column

    def work(piece: _Piece) -> tuple[_Piece, Moments, Array, Array, Array, list[int]]:
        values = tensor.flat(piece.start, piece.start + piece.samples * piece.channels * piece.length)
        marks = []
        if tracked:
            for row in values.view(np.uint8).reshape(piece.samples, -1):
                marks.append(crc(row[: len(row) // 2]) << 32 | crc(row[len(row) // 2 :]))
        kept = values[-piece.start % stride :: stride].astype(np.float64)
        if values.dtype.kind == "b" or (values.itemsize == 2 and is_float(values.dtype)):
            values = values.astype(np.uint8 if values.dtype.kind == "b" else np.float32)
        if frames.channels_last:
            block = np.ascontiguousarray(values.reshape(piece.samples, piece.length, -1).swapaxes(1, 2))
        else:
            block = values.reshape(piece.samples, piece.channels, -1)
        with np.errstate(all="ignore"):
            moments, low, high = _through_kernel(block) or _through_numpy(block)
        return piece, moments, low.min(axis=1), high.max(axis=1), kept, marks

    spread = [np.empty(0)]
    lows, highs, marks = np.full(tracked, np.inf), np.full(tracked, -np.inf), np.zeros(tracked, np.uint64)
    for piece, moments, low, high, kept, found in mapper(work, _pieces(frames) if tensor.size else ()):
        total.merge(moments, piece.first_channel)
        spread.append(kept[np.isfinite(kept)])
        if tracked:
            own = slice(piece.sample, piece.sample + piece.samples)
            lows[own], highs[own] = np.minimum(lows[own], low), np.maximum(highs[own], high)
            marks[own] = marks[own] * np.uint64(0x9E3779B97F4A7C15) + np.array(found, np.uint64)
    return Measured(total, np.concatenate(spread), lows == highs, marks)


def _through_kernel(block: Array) -> tuple[Moments, Array, Array] | None:
    """The moments of samples x channels x values, and each run's least and greatest. None where it cannot."""
    samples, channels, length = block.shape
    if kernel.PATH == "python" or block.dtype != np.float32 or length < _WORTH_THE_KERNEL:
        return None
    low, high, means, squares = kernel.summarise(block)
    if np.isnan(squares).any():
        return None
    mean, zeros = means.mean(axis=0), np.zeros(channels, np.int64)
    squares = np.maximum(squares, 0).sum(axis=0) + length * np.square(means - mean).sum(axis=0)
    return Moments(zeros + samples * length, mean, squares, low.min(axis=0), high.max(axis=0), zeros, zeros), low, high


def _through_numpy(block: Array) -> tuple[Moments, Array, Array]:
    low, high = block.min(axis=2), block.max(axis=2)
    return _moments(block, low.min(axis=0), high.max(axis=0)), low, high


def _moments(block: Array, low: Array, high: Array) -> Moments:
    """Of samples x channels x values."""
    samples, channels, length = block.shape
    zeros = np.zeros(channels, np.int64)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        finite = np.isfinite(block)
        count, nan = finite.sum(axis=(0, 2)), np.isnan(block).sum(axis=(0, 2))
        mean = block.sum(axis=(0, 2), dtype=np.float64, where=finite) / np.maximum(count, 1)
        squares = np.square(block - mean[:, None]).sum(axis=(0, 2), where=finite)
        low = block.min(axis=(0, 2), where=finite, initial=np.inf)
        high = block.max(axis=(0, 2), where=finite, initial=-np.inf)
        return Moments(count, mean, squares, low, high, nan, samples * length - count - nan)
    # A large mean would swallow a small spread, so then the sums are taken about a number near it.
    probe = block[:: samples // 8 + 1, :, :: length // 64 + 1].astype(np.float64)
    centre = probe.mean(axis=(0, 2))
    centre[np.abs(centre) < 16 * probe.std(axis=(0, 2))] = 0
    centre = np.where(low == high, low, centre).astype(np.float64)
    sums, squares = np.zeros(channels), np.zeros(channels)
    across = min(length, max(1, _CACHED // channels))
    down = max(1, _CACHED // (channels * across))
    scratch, ones = np.empty(channels * down * across), np.ones(down * across)
    for sample in range(0, samples, down):
        for at in range(0, length, across):
            part = block[sample : sample + down, :, at : at + across].swapaxes(0, 1)
            moved = scratch[: part.size].reshape(channels, -1)
            np.copyto(moved.reshape(part.shape), part)
            if centre.any():
                moved -= centre[:, None]
            sums += np.dot(moved, ones[: moved.shape[1]])
            # np.dot releases the GIL, and np.vecdot does not for so few rows.
            squares += [np.dot(row, row) for row in moved] if channels <= 8 else np.vecdot(moved, moved)
    count = samples * length
    return Moments(
        zeros + count,
        centre + sums / count,
        np.maximum(squares - sums * sums / count, 0),
        low,
        high,
        zeros,
        zeros,
    )
