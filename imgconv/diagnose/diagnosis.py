"""Tries each alignment and order of samples, and keeps the simplest that explains B."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array
from imgconv.diagnose.alignment import MOST_SHIFT, Alignment, Pair, likely_alignments, read, standardised
from imgconv.diagnose.residue import Fit, explain
from imgconv.diagnose.wording import Cause, causes
from imgconv.view.axes import Frames

MAX_SAMPLE = 1 << 25
_PROBE_VALUES = 1 << 18
_MOST_CHECKED = 64
_MOST_ORDERED = 5000


def diagnose(a: Frames, b: Frames, differing: Sequence[int]) -> list[Cause]:
    """`differing` are the samples to explain; the others already agree."""
    if a.tensor.size != b.tensor.size or not differing or not 0 < a.sample_size <= MAX_SAMPLE:
        return []
    with np.errstate(all="ignore"):
        for one, other, reshaped in _framings(a, b):
            rows = differing if one.count == a.count else range(one.count)
            for pairs in _pairings(one, other, rows):
                if found := _explained(one, other, pairs):
                    return list(causes(one, other, pairs, *found, reshaped))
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
        fit = _fit(a, b, probes, alignment)
        # At the edge of the search, what looks like resampling may be the rest of a longer shift.
        if fit and not (fit.rest == "resampling" and MOST_SHIFT in map(abs, alignment.shift)):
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
