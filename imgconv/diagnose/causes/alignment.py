"""The same values in other places: the causes `layout`, `orientation`, `shift` and `channel-order`."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.core.errors import listed
from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause
from imgconv.diagnose.causes.excerpt import tiles
from imgconv.diagnose.measures import roughness, standardised

Pair = tuple[int, int]
"""A sample of A, and the sample of B that it is compared with."""

_MOST_SHIFT = 3
_POINTS = 1024
_MOST_TRIED = 4
_MOST_COLORS = 4
_MOST_CHANNELS = 2048
_ROUGHER = 1.15
_CLOSE = 1.5  # in the logarithm of what a correlation leaves unexplained

# The ways that a sample's memory can be ordered, each with what to say of the side that it is true of.
_RESHAPED = "{}'s values are not in the order of its shape: it was reshaped where it should be transposed."
READINGS = {
    "declared": "",
    "other order": _RESHAPED,
    "transposed twice": "{} was transposed though its channels were already in place. Drop that transpose.",
    "width for height": _RESHAPED,
}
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
_TRANSPOSED = 4


def read(frames: Frames, index: int, reading: str = "declared") -> Array:
    """One sample as C x H x W, with its memory taken in one of the READINGS."""
    channels, depth, height, width = frames.image
    height *= depth
    raw, last = frames.raw(index), frames.channels_last
    if reading == "transposed twice" and last:
        raw = raw.reshape(height, width, channels).transpose(2, 0, 1)
    elif reading == "transposed twice":
        raw = raw.reshape(channels, height, width).transpose(1, 2, 0)
    elif reading == "width for height":
        height, width = width, height
    elif reading == "other order":
        last = not last
    return raw.reshape(height, width, channels).transpose(2, 0, 1) if last else raw.reshape(channels, height, width)


def _turned(planes: Array, turn: int) -> Array:
    """Undo one of the TURNS."""
    planes = planes.swapaxes(-1, -2) if turn & _TRANSPOSED else planes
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
    def rereads(self) -> bool:
        return (self.a_reading, self.b_reading) != ("declared", "declared")

    @property
    def cost(self) -> float:
        return self.rereads + bool(self.turn) + 0.01 * self.turn + any(self.shift) * 1.1 + bool(self.order)

    def overlap(self, a: Frames, b: Frames, pair: Pair) -> tuple[Array, Array]:
        """The part that both samples show, as C x H x W. B's channels have yet to be `ordered`."""
        one = read(a, pair[0], self.a_reading)
        other = _turned(read(b, pair[1], self.b_reading), self.turn)
        (right, down), (height, width) = self.shift, one.shape[1:]
        return (
            one[:, max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)],
            other[:, max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)],
        )

    def ordered(self, channels: Array) -> Array:
        return channels[list(self.order)] if self.order else channels

    def causes(self) -> Iterator[Cause]:
        for side, reading in (("A", self.a_reading), ("B", self.b_reading)):
            if reading != "declared":
                yield Cause("layout", READINGS[reading].format(side))
        if self.turn == _TRANSPOSED:
            yield Cause("layout", "B is A with height and width swapped. Check the order of axes in the transpose.")
        elif self.turn:
            fix = "Check whether only one side applies EXIF orientation, or stores its rows bottom up."
            yield Cause("orientation", f"B is A {TURNS[self.turn]}. {fix}")
        if any(self.shift):
            ways = (("right", "left"), ("down", "up"))
            moves = " and ".join(f"{abs(n)} px {way[n < 0]}" for n, way in zip(self.shift, ways, strict=True) if n)
            yield Cause("shift", f"B's picture lies {moves} of A's. Check how the crop's offset is rounded.")
        if self.order and self.order[:3] == (2, 1, 0) and len(self.order) <= _MOST_COLORS:
            fix = "Reorder one side's channels (--color bgr, or cv2.COLOR_BGR2RGB)."
            yield Cause("channel-order", f"Red and blue are swapped: one is RGB and the other BGR. {fix}")
        elif self.order:
            moved = [f"{ours} is B's {theirs}" for ours, theirs in enumerate(self.order) if ours != theirs]
            yield Cause("channel-order", f"A's channel {listed(moved, 4)}. Reorder one side's channels.")


def _mess(frames: Frames, index: int, reading: str = "declared") -> float:
    return roughness(read(frames, index, reading), together=True)


def scrambled_side(a: Frames, b: Frames, pair: Pair) -> str | None:
    """The side that looks much less like a picture than the other does."""
    ours, theirs = _mess(a, pair[0]), _mess(b, pair[1])
    return "A" if ours > _ROUGHER * theirs else "B" if theirs > _ROUGHER * ours else None


def _rereadings(frames: Frames, index: int) -> list[str]:
    """The other READINGS, without those that spoil a picture."""
    limit = _ROUGHER * _mess(frames, index)
    return [reading for reading in list(READINGS)[1:] if _mess(frames, index, reading) <= limit]


def likely_alignments(a: Frames, b: Frames, pair: Pair) -> Iterator[Alignment]:
    """The plain alignment, then those under which the two samples correlate best."""
    # Scrambling the good side matches as well as mending the scrambled one, so that side is tried first.
    on_a = [Alignment(a_reading=reading) for reading in _rereadings(a, pair[0])]
    on_b = [Alignment(b_reading=reading) for reading in _rereadings(b, pair[1])]
    rereadings = on_a + on_b if scrambled_side(a, b, pair) == "A" else on_b + on_a
    scored = [entry for reading in (Alignment(), *rereadings) for entry in _scored(a, b, pair, reading)]
    scored.sort(key=lambda entry: entry[0])
    best = [alignment for _, alignment in scored if alignment == Alignment()]
    best += [alignment for score, alignment in scored[:_MOST_TRIED] if score < scored[0][0] + _CLOSE]
    for alignment in dict.fromkeys([*best, *(alignment._replace(shift=(0, 0)) for alignment in best)]):
        yield alignment
        for order in _orders(*alignment.overlap(a, b, pair)):
            yield alignment._replace(order=order)


def _scored(a: Frames, b: Frames, pair: Pair, reading: Alignment) -> Iterator[tuple[float, Alignment]]:
    """Each turn under one reading of the memory, with no shift and with its best. Lower is better."""
    readings = {reading.a_reading, reading.b_reading}
    is_square = a.image.height == a.image.width and b.image.height == b.image.width
    if reading.rereads and (is_square if "width for height" in readings else a.image.channels == 1):
        return  # it is the declared reading again
    one, other = read(a, pair[0], reading.a_reading), read(b, pair[1], reading.b_reading)
    for turn in range(len(TURNS)):
        if _turned(other, turn).shape == one.shape:
            for likeness, shift in _best_shifts(one, _turned(other, turn)):
                alignment = reading._replace(turn=turn, shift=shift)
                # Of two readings that both match, the one that gives a picture is the true one.
                mess = roughness(one, together=True) if likeness > 0.5 else 2
                yield np.log(1 - min(likeness, 1) + 1e-9) + 0.1 * alignment.cost + 0.01 * mess, alignment


def _best_shifts(one: Array, other: Array) -> list[tuple[float, tuple[int, int]]]:
    """The likeness with no shift, and with the best one. Each channel of A is scored by its likest in B."""
    height, width = one.shape[1:]
    down, right = (_MOST_SHIFT if side >= 4 * _MOST_SHIFT else 0 for side in (height, width))
    inner = (height - 2 * down) * (width - 2 * right)
    points = np.arange(inner) if inner <= _POINTS else np.sort(np.random.default_rng(0).integers(inner, size=_POINTS))
    rows, columns = points // (width - 2 * right) + down, points % (width - 2 * right) + right
    shifts = list(product(range(-right, right + 1), range(-down, down + 1)))
    moves = np.array(shifts)
    ours = standardised(one[:_MOST_COLORS, rows, columns])
    theirs = standardised(
        np.stack([plane[rows + moves[:, 1:], columns + moves[:, :1]] for plane in other[: len(ours)]])
    )
    scores = np.abs(theirs @ ours.T).max(axis=0).sum(axis=1) / max(int(ours.any(axis=1).sum()), 1)
    return [(float(scores[index]), shifts[index]) for index in {len(shifts) // 2, int(scores.argmax())}]


def _orders(one: Array, other: Array) -> set[tuple[int, ...]]:
    """The order of channels that matches best and, for colours, the usual swap of red and blue."""
    channels = len(one)
    if not 2 <= channels <= _MOST_CHANNELS:
        return set()
    sides = zip(*tiles(one, other), strict=True)
    ours, theirs = (standardised(np.stack(side, axis=1).reshape(channels, -1)) for side in sides)
    alike = ours @ theirs.T
    if channels > _MOST_COLORS:
        return {best_match(alike)} - {tuple(range(channels))}
    best = max(permutations(range(channels)), key=lambda order: round(np.abs(alike)[range(channels), order].sum(), 9))
    return {best, (2, 1, 0, 3)[:channels] if channels > 2 else (1, 0)} - {tuple(range(channels))}


def best_match(alike: Array) -> tuple[int, ...]:
    """A column for each row of a square table, the surest rows first. Of equals, a row keeps its own place."""
    alike = alike + 1e-12 * np.eye(len(alike))
    order = [0] * len(alike)
    for row in np.argsort(-alike.max(axis=1)):
        order[row] = int(alike[row].argmax())
        alike[:, order[row]] = -np.inf
    return tuple(order)
