"""What the rules are given, and what they answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from imgconv.containers.frames import Frames
from imgconv.core.page import Array


class Normalisation(NamedTuple):
    """The `(x - mean) / std` that may have been the last step on both sides."""

    name: str
    mean: tuple[float, ...]
    std: tuple[float, ...]


class Mismatch(NamedTuple):
    a: Frames
    b: Frames
    samples: Sequence[int]
    """Those to explain. The others agree."""
    normalisation: Normalisation | None = None
    """From a manifest or a flag."""


class Cause(NamedTuple):
    name: str
    words: str
    """What happened, and the fix."""


class Diagnosis(NamedTuple):
    causes: Sequence[Cause] = ()
    """Together they reproduce the difference."""
    notes: Sequence[str] = ()
    """What is only suspected."""


class Explanation(NamedTuple):
    """How B's values follow from A's, once both are in the same places."""

    causes: list[Cause]
    cost: float
    """About how many mistakes it supposes."""
    error: float
    """The root mean square that it leaves, over B's spread. 0 where it is exact."""
    holds: Callable[[Array, Array], bool]
    """Whether it also explains another part of A and of B, each as channels x values."""
