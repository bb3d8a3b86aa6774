"""A fault in a few of many channels, while the others agree: the cause `channel`."""

import numpy as np

from imgconv.core.errors import listed
from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause, Diagnosis, Explanation, Mismatch
from imgconv.diagnose.causes.excerpt import MAX_SAMPLE, Excerpt, exceeds
from imgconv.diagnose.causes.lines import Line

_MOST_COLORS = 4
_STANDS_OUT = 50
_FEW = 0.25
"""Of the channels."""
_LEAST_SHARE = 0.1
"""Of a channel's values. A few odd ones are no fault of the channel."""


def faulty_channels(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    a, b = excerpt.flat
    errors = np.abs(b - a)
    limit = float(errors.max()) / _STANDS_OUT
    faulty = errors.max(axis=1) > limit
    if not 0 < faulty.sum() < _FEW * len(a):
        return None
    others = float(errors[~faulty].max())
    if (np.mean(errors[faulty] > 3 * others, axis=1) < _LEAST_SHARE).any():
        return None
    faults = [f"channel {at} {_fault(a, b, at)}" for at in np.flatnonzero(faulty).tolist()]

    def holds(one: Array, other: Array) -> bool:
        return not exceeds((other - one)[~faulty], min(limit, 3 * others))

    # It says where the difference is and not what it is, so any rule that reproduces it comes first.
    return Explanation([_cause(len(a), faults)], 2, 1, holds)


def lost_channels(mismatch: Mismatch) -> Diagnosis:
    """For two tensors that agree wherever both are finite: a few channels that are NaN or infinite."""
    a, b, channels = mismatch.a, mismatch.b, mismatch.a.image.channels
    if channels <= _MOST_COLORS or a.image != b.image or a.sample_size > MAX_SAMPLE:
        return Diagnosis()
    lost = np.zeros((2, channels), np.int64)
    for sample in mismatch.samples:
        ours, theirs = (np.isfinite(side.planes(sample)).reshape(channels, -1) for side in (a, b))
        lost += [np.sum(theirs & ~ours, axis=1), np.sum(ours & ~theirs, axis=1)]
    shares = lost.sum(axis=0) / (len(mismatch.samples) * a.sample_size / channels)
    faulty = np.flatnonzero(shares).tolist()
    if not 0 < len(faulty) < _FEW * channels or shares[faulty].min() < _LEAST_SHARE:
        return Diagnosis()
    faults = [f"channel {at} has NaN or infinity in {'AB'[lost[:, at].argmax()]}" for at in faulty]
    return Diagnosis([_cause(channels, faults)])


def _cause(channels: int, faults: list[str]) -> Cause:
    words = f"Of {channels:,} channels, {listed(faults, 4)}. The others agree. Check what fills those channels."
    return Cause("channel", words)


def _fault(a: Array, b: Array, channel: int) -> str:
    for name, values in (("B", b[channel]), ("A", a[channel])):
        if not np.ptp(values):
            return f"is all {values[0] + 0:g} in {name}"
    return "differs"
