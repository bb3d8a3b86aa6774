"""Tries each alignment and order of samples, and puts the simplest one that explains B into words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgconv.errors import listed
from imgconv.layouts import ImageShape
from imgconv.page import Array
from imgconv.presets import CAFFE, CLIP, IMAGENET
from imgconv.view.axes import Frames
from imgconv.view.causes.alignment import TURNS, Alignment, likely_alignments, read, standardised
from imgconv.view.causes.residue import Fit, explain

MAX_SAMPLE = 1 << 25
_PROBE_VALUES = 1 << 19
_MOST_CHECKED = 64
_MOST_ORDERED = 5000

Pair = tuple[int, int]


class Cause(NamedTuple):
    name: str
    words: str
    """What happened, and the fix."""


def diagnose(a: Frames, b: Frames, differing: Sequence[int]) -> list[Cause]:
    """`differing` are the samples to explain; the others already agree."""
    if a.tensor.size != b.tensor.size or not differing or not 0 < a.sample_size <= MAX_SAMPLE:
        return []
    with np.errstate(all="ignore"):
        for one, other, reshaped in _framings(a, b):
            rows = differing if one.count == a.count else range(one.count)
            for pairs in _pairings(one, other, rows):
                if found := _explained(one, other, pairs):
                    return list(_causes(one, other, pairs, *found, reshaped))
    return []


def _framings(a: Frames, b: Frames) -> Iterator[tuple[Frames, Frames, bool]]:
    """Each side's own axes. Failing that, one side's memory under the other's shape."""
    if a.count == b.count and a.image.channels == b.image.channels:
        yield a, b, False
        if a.tensor.shape == b.tensor.shape or a.image == b.image:
            return
    yield a, replace(a, tensor=b.tensor), True
    yield replace(b, tensor=a.tensor), b, True
    for last in (True, False):  # a guess can take (H, W, C) for a stack of planes, or the reverse
        shapes = [(side.tensor.shape[-1], side.tensor.shape[-3]) for side in (a, b) if len(side.tensor.shape) > 2]
        if len(shapes) == 2 and shapes[0][not last] == shapes[1][last]:
            yield _forced(a, last), _forced(b, not last), False


def _forced(frames: Frames, last: bool) -> Frames:
    x, y, z = frames.tensor.shape[-3:]
    image = ImageShape(z, 1, x, y) if last else ImageShape(x, 1, y, z)
    return Frames(frames.tensor, "nhwc" if last else "nchw", frames.tensor.size // (x * y * z), image)


def _pairings(a: Frames, b: Frames, rows: Sequence[int]) -> Iterator[list[Pair]]:
    """Samples in the same order, then in any other order that their likeness suggests."""
    if a.count != b.count:
        return
    yield [(row, row) for row in rows]
    if len(rows) < 2:
        return
    if len(rows) > _MOST_ORDERED:  # too many to compare each with each, but exact copies can be sorted
        ours, theirs = (sorted(rows, key=lambda row: hash(side.raw(row).tobytes())) for side in (a, b))
        yield sorted(zip(ours, theirs, strict=True))
        return
    marks = [np.array([_likeness(read(side, row, "declared")) for row in rows]) for side in (a, b)]
    tried = {tuple(range(len(rows)))}
    for kind in range(marks[0].shape[1]):
        alike = marks[0][:, kind] @ marks[1][:, kind].T + 1e-12 * np.eye(len(rows))
        order = [0] * len(rows)
        for row in np.argsort(-alike.max(axis=1)):
            order[row] = int(alike[row].argmax())
            alike[:, order[row]] = -np.inf
        if tuple(order) not in tried:
            tried.add(tuple(order))
            yield [(row, rows[match]) for row, match in zip(rows, order, strict=True)]


def _likeness(planes: Array) -> Array:
    """Two summaries that ignore scale, offset and channel order: a thumbnail, and the sorted values."""
    values = standardised(planes.reshape(len(planes), -1))
    mixed = values.mean(axis=0).reshape(planes.shape[1:])
    for axis in (0, 1):
        mixed = np.add.reduceat(mixed, np.arange(8) * mixed.shape[axis] // 8, axis=axis)
    ranked = np.sort(values, axis=1)[:, np.arange(64) * values.shape[1] // 64].mean(axis=0)
    return standardised(np.stack([mixed.reshape(-1), ranked]))


def _spread(pairs: list[Pair], count: int) -> list[Pair]:
    return [pairs[int(at)] for at in np.unique(np.linspace(0, len(pairs) - 1, max(count, 1)).round())]


def _fit(a: Frames, b: Frames, pairs: list[Pair], alignment: Alignment) -> Fit | None:
    aligned = [alignment.apply(a, b, pair) for pair in pairs]
    return explain(*(np.stack(side, axis=1) for side in zip(*aligned, strict=True)))


def _explained(a: Frames, b: Frames, pairs: list[Pair]) -> tuple[Alignment, Fit] | None:
    probes = _spread(pairs, min(8, _PROBE_VALUES // a.sample_size))
    lead = max(probes, key=lambda pair: float(np.nan_to_num(np.std(a.raw(pair[0]).astype(np.float64)))))
    found = []
    for alignment in likely_alignments(a, b, lead):
        if fit := _fit(a, b, probes, alignment):
            found.append((alignment, fit))
            if fit.rest is None and alignment.cost + bool(fit.kind) <= 1 and fit.kind != "normalisation":
                break
    if not found:
        return None
    alignment, fit = min(found, key=_rank)
    # It has to hold for the other samples too, each checked beside one that it is known to fit.
    for pair in _spread(pairs, min(_MOST_CHECKED, 8 * MAX_SAMPLE // a.sample_size)):
        if pair not in probes and not _holds(*alignment.apply(a, b, pair), fit):
            return None
    return alignment, fit


def _rank(found: tuple[Alignment, Fit]) -> float:
    """Lower is better. Another cause has to earn its place by a much smaller error."""
    alignment, fit = found
    cost = alignment.cost + {None: 0, "scale": 1, "normalisation": 1.5}[fit.kind] + (fit.scale < 0).any()
    return float(0.25 * cost + (-100 if fit.rest is None else np.log(fit.error + 1e-12)))


def _holds(one: Array, other: Array, fit: Fit) -> bool:
    rest = other - (one * fit.scale[:, None, None] + fit.offset[:, None, None])
    size = float(np.abs(other).max() + np.abs(fit.offset).max())
    if fit.rest is None:
        return bool(np.abs(rest).max() <= 1e-5 * size)
    spread = float(other.std(axis=(1, 2)).mean())
    return bool(np.sqrt(np.mean(rest**2)) <= min(6 * fit.error, 0.9) * spread + 0.004 * size)


def _causes(a: Frames, b: Frames, pairs: list[Pair], alignment: Alignment, fit: Fit, reshaped: bool) -> Iterator[Cause]:
    moved = [f"{ours} is B's {theirs}" for ours, theirs in pairs if ours != theirs]
    if moved:
        yield Cause(
            "sample-order",
            f"The samples are in another order: A's {listed(moved, 3)}. Sort the file names the same way.",
        )
    if words := _layout_words(a, b, alignment, reshaped):
        yield Cause("layout", words)
    if alignment.turn not in (0, 4):
        fix = "Check whether only one side applies EXIF orientation (--no-orient), or stores rows bottom up."
        yield Cause("orientation", f"B is A {TURNS[alignment.turn]}. {fix}")
    if any(alignment.shift):
        ways = (("right", "left"), ("down", "up"))
        parts = [f"{abs(n)} px {way[n < 0]}" for n, way in zip(alignment.shift, ways, strict=True) if n]
        yield Cause(
            "shift",
            f"B's picture lies {' and '.join(parts)} of A's. Check the crop's offset (--crop-rounding).",
        )
    if alignment.order:
        swapped = alignment.order[:3] == (2, 1, 0)
        what = (
            "Red and blue are swapped: one is RGB and the other BGR"
            if swapped
            else f"A's channels are B's {alignment.order}"
        )
        yield Cause("channel-order", f"{what}. Reorder one side's channels (--color bgr, or cv2.COLOR_BGR2RGB).")
    if fit.kind == "scale":
        factor = float(fit.scale[0])
        change = f"times {factor:.6g}" if abs(factor) >= 1 else f"divided by {1 / factor:.6g}"
        usual = ": one is in 0..255 and the other in 0..1" if 254.5 < max(factor, 1 / factor) < 255.5 else ""
        yield Cause("scale", f"B is A {change}{usual}. Scale both alike (--range).")
    elif fit.kind:
        yield Cause("normalisation", _normalisation_words(fit))
    if fit.rest == "resampling":
        fix = "Resize with the same filter, antialiasing and pass order (--filter, --pass-order)."
        yield Cause("resampling", f"One image was resized in two ways: {fit.detail}. {fix}")
    elif fit.rest or not (moved or words or alignment.cost or fit.kind):
        detail = fit.detail or "they differ only in the last digits, as float32 arithmetic in another order does"
        yield Cause(
            "precision",
            f"{detail[0].upper()}{detail[1:]}. Use the same type and formula on both sides, or allow for it with --atol.",
        )


def _layout_words(a: Frames, b: Frames, alignment: Alignment, reshaped: bool) -> str | None:
    for side, reading in (("B", alignment.b_reading), ("A", alignment.a_reading)):
        if reading == "transposed twice":
            return f"{side} was transposed though its channels were already in place. Drop that transpose."
        if reading != "declared" and not reshaped:
            return f"{side}'s values are in another order than its shape says: one side reshapes where it should transpose."
    if reshaped or a.channels_last != b.channels_last or (a.tensor.shape != b.tensor.shape and not alignment.turn & 4):
        fix = (
            "It was reshaped; transpose it instead"
            if reshaped and alignment.b_reading == "declared"
            else "Transpose one side"
        )
        if not reshaped:
            return f"A is {a.layout} and B is {b.layout}. {fix} (--layout)."
        return f"B holds A's values under another shape or order. {fix} (--layout)."
    return (
        "B is A with height and width swapped. Check the order of axes in the transpose."
        if alignment.turn == 4
        else None
    )


def _normalisation_words(fit: Fit) -> str:
    """Said in the direction that a known or a plain `(x - mean) / std` would take."""
    ways = {"B is (A": (-fit.offset / fit.scale, 1 / fit.scale), "A is (B": (fit.offset, fit.scale)}
    known = {
        "ImageNet's": IMAGENET,
        "CLIP's": CLIP,
        "Caffe's": {"mean": np.array(CAFFE["mean"]) / 255, "std": (1 / 255,) * 3},
    }
    chosen, whose = "B is (A", ""
    for way, (mean, std) in ways.items():
        for name, numbers in known.items():
            for unit, step in ((1, 1), (255, 1), (1, -1), (255, -1)):
                wanted = np.array([numbers["mean"], numbers["std"]])[:, ::step] * unit
                if len(mean) == 3 and np.allclose([mean, std], wanted, rtol=0.01):
                    chosen, whose = way, f" These are {name} numbers."
    mean_text, std_text = map(_numbers, ways[chosen])
    fix = "Normalise both alike (--mean, --std)."
    return f"{chosen} - mean) / std, with mean {mean_text} and std {std_text}.{whose} {fix}"


def _numbers(values: Array) -> str:
    texts = [f"{round(value, 6) + 0:.5g}" for value in values[:8]]
    return texts[0] if len(set(texts)) == 1 else ",".join(texts)
