"""The ways that the same pixels can sit in other places: layout, orientation, shift and channel order."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from imgconv.core.page import Array
from imgconv.view.axes import Frames

Pair = tuple[int, int]
"""A sample of A, and the sample of B that it is compared with."""

MOST_SHIFT = 3
_POINTS = 1024
_MOST_MATCHED = 4
_CLOSE = 1.5  # in the logarithm of what a correlation leaves unexplained

READINGS = ("declared", "other order", "transposed twice", "width for height")
TURNS = (
    "",
    "mirrored left to right",
    "flipped top to bottom",
    "turned by 180 degrees",
    "with height and width swapped",
    "turned by 90 degrees anticlockwise",
    "turned by 90 degrees clockwise",
    "mirrored and turned by 90 degrees",
)


def read(frames: Frames, index: int, reading: str) -> Array:
    """One sample as C x H x W, with its memory taken in one of the READINGS."""
    channels, depth, height, width = frames.image
    height *= depth
    raw, last = frames.raw(index), frames.channels_last
    if reading == "transposed twice":  # already in the wanted order, and then transposed as if it were not
        wrong = (
            raw.reshape(height, width, channels).transpose(2, 0, 1)
            if last
            else raw.reshape(channels, height, width).transpose(1, 2, 0)
        )
        raw = wrong.reshape(-1)
    elif reading == "width for height":
        height, width = width, height
    elif reading == "other order":
        last = not last
    return raw.reshape(height, width, channels).transpose(2, 0, 1) if last else raw.reshape(channels, height, width)


def turned(planes: Array, turn: int) -> Array:
    """Undo one of the TURNS."""
    planes = planes.swapaxes(-1, -2) if turn & 4 else planes
    return planes[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


class Alignment(NamedTuple):
    a_reading: str = "declared"
    b_reading: str = "declared"
    turn: int = 0
    shift: tuple[int, int] = (0, 0)
    """How far right and down B's picture lies from A's."""
    order: tuple[int, ...] | None = None
    """For each channel of A, the channel of B that holds it."""

    @property
    def cost(self) -> float:
        reread = (self.a_reading, self.b_reading) != ("declared", "declared")
        return reread + bool(self.turn) + 0.01 * self.turn + any(self.shift) * 1.1 + bool(self.order)

    def apply(self, a: Frames, b: Frames, pair: Pair) -> tuple[Array, Array]:
        """The part that both samples show, as two float64 C x H x W arrays."""
        one = read(a, pair[0], self.a_reading)
        other = turned(read(b, pair[1], self.b_reading), self.turn)
        (right, down), (height, width) = self.shift, one.shape[1:]
        one = one[:, max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)]
        other = other[:, max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)]
        return _without_gaps(one, other[list(self.order)] if self.order else other)


def _without_gaps(one: Array, other: Array) -> tuple[Array, Array]:
    """Where either value is not finite, both take the values of a place where they are."""
    one, other = one.astype(np.float64, order="C"), other.astype(np.float64, order="C")
    for ours, theirs in zip(one, other, strict=True) if not np.isfinite(one.sum() + other.sum()) else ():
        finite = np.isfinite(ours) & np.isfinite(theirs)
        for plane in (ours, theirs):
            plane[~finite] = plane[finite][0] if finite.any() else 0
    return one, other


def standardised(values: Array) -> Array:
    """Along the last axis: no mean, and a length of 1, or of 0 for a constant."""
    values = values.astype(np.float64)
    if not np.isfinite(values.sum()):
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    values -= values[..., :1].copy()  # so that a constant becomes exactly zero
    values -= values.mean(axis=-1, keepdims=True)
    values /= np.maximum(np.sqrt(np.vecdot(values, values)), 1e-300)[..., None]
    return values


def likely_alignments(a: Frames, b: Frames, pair: Pair, most: int = 4) -> Iterator[Alignment]:
    """The plain alignment, then those under which the two samples correlate best."""
    scored: list[tuple[float, Alignment]] = []
    readings = READINGS if a.image.channels > 1 else (READINGS[0], READINGS[3])
    pairs = [("declared", reading) for reading in readings] + [(reading, "declared") for reading in readings[1:3]]
    for a_reading, b_reading in pairs:
        one, other = read(a, pair[0], a_reading), read(b, pair[1], b_reading)
        if b_reading == "width for height" and other.shape[1] == other.shape[2]:
            continue
        for turn in range(len(TURNS)):
            if turned(other, turn).shape == one.shape:
                for score, shift in _best_shifts(one, turned(other, turn)):
                    found = Alignment(a_reading, b_reading, turn, shift)
                    scored.append((np.log(1 - min(score, 1) + 1e-9) + 0.1 * found.cost, found))
    scored.sort()
    best = [found for _, found in scored if found == Alignment()]
    best += [found for score, found in scored[:most] if score < scored[0][0] + _CLOSE]
    for found in dict.fromkeys([*best, *(found._replace(shift=(0, 0)) for found in best)]):
        yield found
        for order in _orders(*found.apply(a, b, pair)):
            yield found._replace(order=order)


def _best_shifts(one: Array, other: Array) -> list[tuple[float, tuple[int, int]]]:
    """The score with no shift, and the best one. Each channel of A is scored by its likest in B."""
    height, width = one.shape[1:]
    down, right = (MOST_SHIFT if side >= 4 * MOST_SHIFT else 0 for side in (height, width))
    inner = (height - 2 * down) * (width - 2 * right)
    points = np.arange(inner) if inner <= _POINTS else np.sort(np.random.default_rng(0).integers(inner, size=_POINTS))
    places = (points // (width - 2 * right) + down) * width + points % (width - 2 * right) + right
    shifts = list(product(range(-right, right + 1), range(-down, down + 1)))
    moved = places + np.array([y * width + x for x, y in shifts])[:, None]
    ours = standardised(np.stack([plane.reshape(-1)[places] for plane in one[:_MOST_MATCHED]]))
    theirs = standardised(np.stack([plane.reshape(-1)[moved] for plane in other[:_MOST_MATCHED]]))
    scores = np.abs(theirs @ ours.T).max(axis=0).sum(axis=1) / max(int(ours.any(axis=1).sum()), 1)
    return [(float(scores[index]), shifts[index]) for index in {len(shifts) // 2, int(scores.argmax())}]


def _orders(one: Array, other: Array) -> set[tuple[int, ...]]:
    """The usual swap of red and blue, and whichever order matches best."""
    channels = len(one)
    if not 2 <= channels <= _MOST_MATCHED:
        return set()
    step = one[0].size // 20_000 | 1
    alike = np.abs(
        standardised(one.reshape(channels, -1)[:, ::step]) @ standardised(other.reshape(channels, -1)[:, ::step]).T
    )
    best = max(permutations(range(channels)), key=lambda order: round(alike[range(channels), order].sum(), 9))
    return {best, (2, 1, 0, 3)[:channels] if channels > 2 else (1, 0)} - {tuple(range(channels))}
