"""Which sample of B stands for which of A, and under which axes: the causes `layout` and `sample-order`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.core.errors import listed
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array
from imgconv.diagnose.causes.alignment import READINGS, Alignment, Pair, best_match, read, scrambled_side
from imgconv.diagnose.causes.cause import Cause, Mismatch
from imgconv.diagnose.measures import standardised

_MOST_ORDERED = 5000
_THUMBNAIL = 256


class Pairing(NamedTuple):
    a: Frames
    b: Frames
    pairs: list[Pair]
    reshaped: bool = False
    """Whether one side's memory is taken under the other's shape."""

    def spread(self, count: int) -> list[Pair]:
        return [self.pairs[int(at)] for at in np.unique(np.linspace(0, len(self.pairs) - 1, max(count, 1)).round())]

    def liveliest(self) -> Pair:
        """Of a few pairs, the one whose values vary most."""
        return max(self.spread(8), key=lambda pair: np.nan_to_num(self.a.probe(pair[0]).astype(float)).std())

    @property
    def is_evident(self) -> bool:
        """Whether the samples that it moves are far nearer for that. Frames of a video are alike in any order."""
        moved = [pair for pair in self.pairs if pair[0] != pair[1]][:8]
        if not moved or self.a.image != self.b.image:
            return not moved
        after = sum(self._unlikeness(ours, theirs) for ours, theirs in moved)
        return after < sum(self._unlikeness(ours, ours) for ours, _ in moved) / 2

    def _unlikeness(self, ours: int, theirs: int) -> float:
        one, other = (
            standardised(_thinned(read(*side)).mean(axis=0).reshape(-1)) for side in ((self.a, ours), (self.b, theirs))
        )
        return 1 - float(np.vecdot(one, other))

    def causes(self, alignment: Alignment, mismatch: Mismatch) -> list[Cause]:
        """Its own and the alignment's, with one `layout` at most."""
        causes = []
        if moved := [f"{ours} is B's {theirs}" for ours, theirs in self.pairs if ours != theirs]:
            words = f"The samples are in another order: A's {listed(moved, 3)}. Sort the file names the same way."
            causes.append(Cause("sample-order", words))
        if not alignment.rereads and (layout := self._layout_words(mismatch)):
            causes.append(Cause("layout", layout))
        for cause in alignment.causes():
            if cause.name not in (earlier.name for earlier in causes):
                causes.append(cause)
        return causes

    def _layout_words(self, mismatch: Mismatch) -> str | None:
        a, b = mismatch.a, mismatch.b
        if not self.reshaped:
            same = self.a.channels_last == self.b.channels_last
            return None if same else f"A is {self.a.layout} and B is {self.b.layout}. Transpose one side (--layout)."
        if a.channels_last != b.channels_last and (side := scrambled_side(a, b, (0, 0))):
            return READINGS["other order"].format(side)
        return "B has A's values in the same order, under another shape. If its axes were meant to move, transpose."


def pairings(mismatch: Mismatch) -> Iterator[Pairing]:
    for a, b, reshaped in _framings(mismatch.a, mismatch.b):
        samples = mismatch.samples if a.count == mismatch.a.count else range(a.count)
        for pairs in _orders(a, b, samples) if a.count == b.count else ():
            yield Pairing(a, b, pairs, reshaped)


def _framings(a: Frames, b: Frames) -> Iterator[tuple[Frames, Frames, bool]]:
    """Each side's own axes. Failing that, one side's memory under the other's shape."""
    if a.count == b.count and a.image.channels == b.image.channels:
        yield a, b, False
        if a.tensor.shape == b.tensor.shape or a.image == b.image:
            return
    yield a, replace(a, tensor=b.tensor), True
    yield replace(b, tensor=a.tensor), b, True
    if min(len(a.tensor.shape), len(b.tensor.shape)) > 2:
        for last in (True, False):  # a guess can take (H, W, C) for a stack of planes, or the reverse
            one, other = _with_channels(a, last), _with_channels(b, not last)
            if one.image.channels == other.image.channels:
                yield one, other, False


def _with_channels(frames: Frames, last: bool) -> Frames:
    x, y, z = frames.tensor.shape[-3:]
    image = ImageShape(z, 1, x, y) if last else ImageShape(x, 1, y, z)
    return Frames(frames.tensor, "nhwc" if last else "nchw", frames.tensor.size // (x * y * z), image)


def _orders(a: Frames, b: Frames, samples: Sequence[int]) -> Iterator[list[Pair]]:
    """Samples in the same order, then in any other order that their likeness suggests."""
    yield [(sample, sample) for sample in samples]
    if len(samples) < 2:
        return
    if len(samples) > _MOST_ORDERED:  # too many to compare each with each, but exact copies can be sorted
        ours, theirs = (sorted(samples, key=lambda at: hash(side.raw(at).tobytes())) for side in (a, b))
        yield sorted(zip(ours, theirs, strict=True))
        return
    one, other = (np.stack([_summaries(read(side, at)) for at in samples], axis=1) for side in (a, b))
    for order in dict.fromkeys(best_match(ours @ theirs.T) for ours, theirs in zip(one, other, strict=True)):
        if order != tuple(range(len(samples))):
            yield [(sample, samples[match]) for sample, match in zip(samples, order, strict=True)]


def _thinned(planes: Array) -> Array:
    return planes[:4, :: planes.shape[1] // _THUMBNAIL + 1, :: planes.shape[2] // _THUMBNAIL + 1].astype(np.float64)


def _summaries(planes: Array) -> Array:
    """Two that ignore scale, offset and channel order: a thumbnail, and the sorted values."""
    planes = _thinned(planes)
    values = standardised(planes.reshape(len(planes), -1))
    mixed = values.mean(axis=0).reshape(planes.shape[1:])
    for axis in (0, 1):
        mixed = np.add.reduceat(mixed, np.arange(8) * mixed.shape[axis] // 8, axis=axis)
    ranked = np.sort(values, axis=1)[:, np.arange(64) * values.shape[1] // 64].mean(axis=0)
    return standardised(np.stack([mixed.reshape(-1), ranked]))
