"""Tries each pairing of samples and each alignment, and keeps the simplest under which B follows from A."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imgconv.diagnose.causes.alignment import Alignment, Pair, likely_alignments
from imgconv.diagnose.causes.cause import Diagnosis, Explanation, Mismatch
from imgconv.diagnose.causes.channels import faulty_channels
from imgconv.diagnose.causes.excerpt import MAX_SAMPLE, MOST_VALUES, Excerpt, pieces, tiles, without_gaps
from imgconv.diagnose.causes.lines import Line, fitted_lines
from imgconv.diagnose.causes.pairing import Pairing, pairings
from imgconv.diagnose.causes.quantisation import quantised, quantised_and_restored
from imgconv.diagnose.causes.resampling import resampled
from imgconv.diagnose.causes.rounding import LAST_DIGITS, exact, rounded_to_floats, rounded_to_steps

# Under each alignment, the first of these that has an explanation gives it.
VALUE_RULES = (quantised, exact, rounded_to_floats, quantised_and_restored, rounded_to_steps, faulty_channels)

_MOST_FITTED = 8
_MOST_CHECKED = 1024


class Attempt(NamedTuple):
    alignment: Alignment
    explanation: Explanation | None
    lines: list[Line]

    @property
    def error(self) -> float:
        return min((line.error for line in self.lines), default=np.inf)


def moved_or_changed(mismatch: Mismatch) -> Diagnosis | None:
    if mismatch.a.tensor.size != mismatch.b.tensor.size:
        return None
    if mismatch.a.sample_size > MAX_SAMPLE:
        return Diagnosis(notes=[f"causes are not looked for in samples of over {MAX_SAMPLE:,} values"])
    notes: list[str] = []
    for pairing in pairings(mismatch):
        attempts = list(_attempts(pairing, mismatch))
        for alignment, explanation in _explanations(pairing, mismatch, attempts):
            if _holds_throughout(pairing, alignment, explanation):
                return Diagnosis([*pairing.causes(alignment, mismatch), *explanation.causes] or [LAST_DIGITS])
        notes = notes or _suspicions(pairing, mismatch, attempts)
    return Diagnosis(notes=notes)


def _excerpt(pairing: Pairing, mismatch: Mismatch, alignment: Alignment, pairs: list[Pair]) -> Excerpt:
    cut = [tile for pair in pairs for tile in tiles(*alignment.overlap(pairing.a, pairing.b, pair))]
    one, other = (np.stack(side, axis=1) for side in zip(*cut, strict=True))
    dtypes = (mismatch.a.tensor.dtype, mismatch.b.tensor.dtype)
    return Excerpt(*without_gaps(one, alignment.ordered(other)), dtypes, alignment.order, mismatch.normalisation)


def _attempts(pairing: Pairing, mismatch: Mismatch) -> Iterator[Attempt]:
    liveliest = pairing.liveliest()
    room = min(_MOST_FITTED, MOST_VALUES // 2 // pairing.a.sample_size)
    pairs = pairing.spread(room) if room > 1 else [liveliest]
    for alignment in likely_alignments(pairing.a, pairing.b, liveliest):
        excerpt = _excerpt(pairing, mismatch, alignment, pairs)
        lines = fitted_lines(excerpt, *excerpt.flat)
        explanation = next(filter(None, (rule(excerpt, lines) for rule in VALUE_RULES)), None)
        yield Attempt(alignment, explanation, lines)
        if explanation and not explanation.error and alignment.cost + explanation.cost <= 1:
            return  # nothing could be simpler


def _rank(cost: float, error: float) -> float:
    """Lower is better. One more cause has to earn its place by a much smaller error."""
    return float(0.25 * cost + np.log(error + 1e-40))


def _explanations(
    pairing: Pairing, mismatch: Mismatch, attempts: list[Attempt]
) -> Iterator[tuple[Alignment, Explanation]]:
    """Those that reproduce the excerpt, the simplest first. Then `resampling`, which is only a judgement."""
    explained = [(alignment, explanation) for alignment, explanation, _ in attempts if explanation]
    yield from sorted(explained, key=lambda entry: _rank(entry[0].cost + entry[1].cost, entry[1].error))[:2]
    nearest = _nearest(attempts) if pairing.is_evident else None
    # One sample is judged alone, since edits of several strengths would together pass for a resize.
    if nearest and (explanation := resampled(_excerpt(pairing, mismatch, nearest.alignment, [pairing.liveliest()]))):
        yield nearest.alignment, explanation


def _nearest(attempts: list[Attempt]) -> Attempt | None:
    def rank(attempt: Attempt) -> float:
        return min(_rank(attempt.alignment.cost + line.cost, line.error) for line in attempt.lines)

    return min((attempt for attempt in attempts if attempt.error < 0.9), key=rank, default=None)


def _holds_throughout(pairing: Pairing, alignment: Alignment, explanation: Explanation) -> bool:
    return all(
        explanation.holds(one, alignment.ordered(other))
        for pair in pairing.spread(_MOST_CHECKED)
        for one, other in pieces(*alignment.overlap(pairing.a, pairing.b, pair))
    )


def _suspicions(pairing: Pairing, mismatch: Mismatch, attempts: list[Attempt]) -> list[str]:
    """The causes that would remove most of the difference, but not all of it."""
    nearest = _nearest(attempts)
    if nearest is None or nearest.error > 0.3 or not pairing.is_evident:
        return []
    plain = min((attempt.error for attempt in attempts if attempt.alignment == Alignment()), default=np.inf)
    if nearest.alignment != Alignment() and nearest.error > 0.3 * plain:
        return []
    suspects = pairing.causes(nearest.alignment, mismatch)
    if nearest.error < 0.05 * nearest.lines[0].error:
        suspects += next(line for line in nearest.lines if line.error <= 1.5 * nearest.error).causes
    return [f"{cause.name} would explain much of the difference, but not all. {cause.words[:-1]}" for cause in suspects]
