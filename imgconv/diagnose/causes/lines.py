"""B = scale * A + offset in each channel: the causes `scale` and `normalisation`."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from imgconv.core.errors import listed
from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause, Normalisation
from imgconv.diagnose.causes.excerpt import Excerpt
from imgconv.diagnose.measures import rms
from imgconv.recipe.presets import CAFFE, CLIP, IMAGENET

_FEWEST_VALUES = 6
_MOST_LISTED = 4
_WELL_KNOWN = (
    Normalisation("ImageNet's", IMAGENET["mean"], IMAGENET["std"]),
    Normalisation("CLIP's", CLIP["mean"], CLIP["std"]),
)
_CAFFE = Normalisation("Caffe's", tuple(mean / 255 for mean in CAFFE["mean"]), (1 / 255,) * 3)


class Line(NamedTuple):
    scale: Array
    offset: Array
    """Both are channels x 1."""
    cost: float
    causes: list[Cause]
    error: float = np.inf
    """The root mean square that it leaves of what it was fitted on, over B's spread."""

    def rest(self, a: Array, b: Array) -> Array:
        return np.asarray(b - (self.scale * a + self.offset))


def fitted_lines(excerpt: Excerpt, a: Array, b: Array) -> list[Line]:
    """The plainest first, each by least squares on channels x values. Empty where a side is constant."""
    if not np.ptp(a, axis=1).any() or not excerpt.spread:
        return []
    ones = np.ones((len(a), 1))
    lines = [Line(ones, 0 * ones, 0, [])]
    if a.size >= _FEWEST_VALUES // 2:
        factor = _factor(a, b)
        lines.append(Line(factor * ones, 0 * ones, 1 + (factor < 0), [_scale_cause(factor, "")]))
    if a.shape[1] >= _FEWEST_VALUES:
        for normalisation in [excerpt.normalisation] if excerpt.normalisation else _WELL_KNOWN:
            lines += _beneath(normalisation, a, b, excerpt.order)
        lines.append(_per_channel(a, b))
    lines = sorted((line for line in lines if line.scale.all()), key=lambda line: line.cost)
    return [line._replace(error=rms(line.rest(a, b)) / excerpt.spread) for line in lines]


def _factor(a: Array, b: Array) -> float:
    return float(np.sum(a * b) / np.sum(a * a))


def _beneath(normalisation: Normalisation, a: Array, b: Array, order: tuple[int, ...] | None) -> Iterator[Line]:
    """A mistake that was made before both sides were normalised alike: other channels, then also a factor."""
    if not {len(normalisation.mean), len(normalisation.std)} <= {1, len(a)}:
        return
    mean, std = (np.broadcast_to(numbers, len(a))[:, None] for numbers in (normalisation.mean, normalisation.std))
    their_mean, their_std = (mean[list(order)], std[list(order)]) if order else (mean, std)
    if order:
        yield Line(std / their_std, (mean - their_mean) / their_std, 0.1, [])
    factor = _factor(a * std + mean, b * their_std + their_mean)
    cause = _scale_cause(factor, f"Before {normalisation.name} mean and std were applied, ")
    if factor > 0:
        yield Line(factor * std / their_std, (factor * mean - their_mean) / their_std, 1.1, [cause])


def _per_channel(a: Array, b: Array) -> Line:
    live = np.ptp(a, axis=1) > 0
    mean_a, mean_b = a.mean(axis=1), b.mean(axis=1)
    moved = a - mean_a[:, None]
    scale = np.sum(moved * (b - mean_b[:, None]), axis=1) / np.where(live, np.sum(moved * moved, axis=1), 1)
    scale = np.where(live, scale, np.median(scale[live]))
    scale[live & (np.ptp(b, axis=1) == 0)] = 0
    offset = mean_b - scale * mean_a
    changed = np.flatnonzero((np.abs(scale - 1) > 2e-3) | (np.abs(offset) > 2e-3 * b.std()))
    words = _normalisation_words(scale, offset, changed.tolist())
    return Line(scale[:, None], offset[:, None], 1.5 + (scale < 0).any(), [Cause("normalisation", words)])


def _scale_cause(factor: float, lead: str) -> Cause:
    larger = max(abs(factor), 1 / np.float64(abs(factor)))
    usual = ""
    if factor > 0 and abs(larger - 255) < 0.5:  # beside another cause, the fit is only close
        larger, usual = 255, ": one is in 0..255 and the other in 0..1"
    change = f"{'times' if abs(factor) >= 1 else 'divided by'} {np.copysign(larger, factor):.6g}"
    return Cause("scale", f"{lead}B is A {change}{usual}. Scale both alike (--range).")


def _normalisation_words(scale: Array, offset: Array, changed: list[int]) -> str:
    if 0 < len(changed) < len(scale) and len(scale) > _MOST_LISTED:
        lines = [f"in channel {at}, B is A * {scale[at]:.5g} + {round(offset[at], 5) + 0:.5g}" for at in changed]
        fix = "Check those channels' weights, mean and std."
        return f"Of {len(scale):,} channels, {len(changed):,} changed: {listed(lines, _MOST_LISTED)}. {fix}"
    if np.ptp(offset) < 1e-6 and np.ptp(scale) < 1e-6 and abs(abs(scale[0]) - 1) < 1e-6:
        plus = f"A {'plus' if offset[0] > 0 else 'minus'} {abs(offset[0]):.6g}"
        change = plus if scale[0] > 0 else f"inverted: {offset[0]:.6g} - A"
        return f"B is {change}. Apply the same offset and range to both (--range, --mean)."
    # It is said in the direction in which the numbers are well known, if there is one.
    ways = {"B is (A": np.array([-offset / scale, 1 / scale]), "A is (B": np.array([offset, scale])}
    way, numbers, whose = "B is (A", ways["B is (A"], ""
    for known, unit, step, direction in product((*_WELL_KNOWN, _CAFFE), (1, 255), (1, -1), ways):
        wanted = np.array([known.mean, known.std])[:, ::step] * unit
        if len(scale) == 3 and np.allclose(ways[direction], wanted, rtol=0.01):
            way, numbers, whose = direction, wanted, f" These are {known.name} numbers."
    mean, std = map(_numbers, numbers)
    return f"{way} - mean) / std, with mean {mean} and std {std}.{whose} Normalise both alike (--mean, --std)."


def _numbers(values: Array) -> str:
    texts = [f"{round(value, 6) + 0:.5g}" for value in values]
    return texts[0] if len(set(texts)) == 1 else ",".join(texts[:8]) + ",..." * (len(texts) > 8)
