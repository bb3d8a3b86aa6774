"""A fault in a few of many channels, while the others agree: the cause `channel`."""

import numpy as np

from imgconv.core.errors import listed
from imgconv.core.page import Array
from imgconv.diagnose.causes.cause import Cause, Explanation
from imgconv.diagnose.causes.excerpt import Excerpt, exceeds
from imgconv.diagnose.causes.lines import Line

_MOST_COLORS = 4
_STANDS_OUT = 50


def faulty_channels(excerpt: Excerpt, lines: list[Line]) -> Explanation | None:
    a, b = excerpt.flat
    errors = np.abs(b - a)
    limit = float(errors.max()) / _STANDS_OUT
    faulty = errors.max(axis=1) > limit
    if not 0 < faulty.sum() < len(a) / _MOST_COLORS:
        return None
    others = float(errors[~faulty].max())
    if (np.mean(errors[faulty] > 3 * others, axis=1) < 0.1).any():  # a few odd values are no fault of a channel
        return None
    faults = [f"channel {at} {_fault(a, b, at)}" for at in np.flatnonzero(faulty).tolist()]
    words = f"Of {len(a):,} channels, {listed(faults, 4)}. The others agree. Check what fills those channels."

    def holds(one: Array, other: Array) -> bool:
        return not exceeds((other - one)[~faulty], min(limit, 3 * others))

    # It says where the difference is and not what it is, so any rule that reproduces it comes first.
    return Explanation([Cause("channel", words)], 2, 1, holds)


def _fault(a: Array, b: Array, channel: int) -> str:
    for name, values in (("B", b[channel]), ("A", a[channel])):
        if not np.ptp(values):
            return f"is all {values[0]:g} in {name}"
    return "differs"
