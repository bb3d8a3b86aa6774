"""What `diff` finds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from imgconv.containers.frames import Frames


@dataclass
class Layer:
    """An entry of `layers`: two arrays of one name."""

    name: str
    """The key in a file, or the path in a folder without its extension."""
    cosine: float | None
    """The cosine similarity. None where the shapes cannot be matched."""
    max_abs: float | None
    """The largest error. None where the shapes cannot be matched."""
    equal: bool
    """Whether they agree, within the tolerance."""
    shape: tuple[int, ...]
    """A's."""


@dataclass(repr=False)
class Difference:
    """The fields of `imgconv diff --json`.

    Where there are `layers`, the measures and causes are those of the main array, such as `images`. Without
    one they are those of `first_different`, or else of the layer with the least cosine.
    """

    equal: bool
    """Whether everything that was compared agrees, within the tolerance."""
    max_abs: float | None = None
    """The largest error, over the positions where both are finite. None where the shapes differ."""
    causes: list[str] = field(default_factory=list)
    """The mistakes that together explain the difference, such as `channel-order`. Empty where none does."""
    explanations: list[str] = field(default_factory=list)
    """For each cause, what happened and the fix."""
    mean_abs: float | None = None
    """The mean error."""
    differing: int | None = None
    """How many values are further apart than `atol` and `rtol` allow."""
    total: int = 0
    """How many values A has."""
    first: tuple[int, ...] | None = None
    """The index of the first value that differs."""
    worst: tuple[int, ...] | None = None
    """The index of the largest error."""
    samples: list[int] = field(default_factory=list)
    """The samples that differ, where there are several."""
    shapes: list[tuple[int, ...]] = field(default_factory=list)
    """A's and B's."""
    dtypes: list[str] = field(default_factory=list)
    """A's and B's."""
    flags: list[str] | None = None
    """For an image and a tensor: the `to-npy` arguments that reproduce the tensor, or come nearest."""
    notes: list[str] = field(default_factory=list)
    """What was assumed, left out or only suspected."""
    cosine: float | None = None
    """The cosine similarity of all values: 1 where they point the same way."""
    atol: float | None = None
    """Where only rounding separates the two: an `atol` that accepts it."""
    top1_agreement: float | None = None
    """For class scores: the share of rows whose top class is the same. Of `layers`, the last gives it."""
    layers: list[Layer] = field(default_factory=list)
    """For two folders, or two files of many arrays: each pair of one name, in natural order."""
    first_different: str | None = None
    """The name of the first of `layers` that is not equal."""
    layer: str | None = None
    """The name of the one of `layers` that the measures and causes are of."""
    image: str | None = None
    """For an image and a tensor: the image's path."""

    def __repr__(self) -> str:
        names = ("causes", "max_abs", "cosine", "first_different", "flags")
        shown = {name: value for name in names if (value := getattr(self, name)) not in (None, [])}
        parts = [
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value!r}" for name, value in shown.items()
        ]
        return f"Difference({', '.join([f'equal={self.equal}', *parts])})"


class Comparison(NamedTuple):
    """A difference, with the two tensors that its measures are of."""

    difference: Difference
    a: Frames
    b: Frames
