"""How to read a tensor as pictures: the flags that to-image, grid, inspect and diff share."""

import re
from dataclasses import dataclass
from typing import Any

from imgconv.containers.axes import Clues
from imgconv.containers.frames import Frames, find_frames
from imgconv.containers.tensor import Tensor
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError
from imgconv.recipe import Recipe
from imgconv.view import words

_PERCENTILES = re.compile(r"p([0-9]+\.?[0-9]*):p?([0-9]+\.?[0-9]*)")
_RANGES = "auto, LO:HI, minmax, max, or two percentiles such as p1:p99"


@dataclass(frozen=True)
class Percentiles:
    low: float
    high: float


@dataclass(frozen=True)
class ViewOptions:
    """Each field takes a Python value or the flag's own text."""

    layout: str | None = None
    color: str | None = None
    shape: tuple[int, ...] | None = None
    range: str | tuple[float, float] | Percentiles = "auto"
    scope: str = "all"
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    quantize: tuple[float, int] | None = None
    recipe: Recipe | None = None
    """What `--preset` or `--like` says to undo."""
    select: str | None = None
    cmap: str | None = None
    argmax: bool = False
    depth: int = 8

    def __post_init__(self) -> None:
        parsers: dict[str, Any] = {
            "layout": lambda flag, value: notation.word(flag, value, words.LAYOUTS),
            "color": lambda flag, value: notation.word(flag, value, choices.COLORS),
            "shape": notation.shape,
            "range": _range,
            "scope": lambda flag, value: notation.word(flag, value, words.SCOPES),
            "mean": notation.numbers,
            "std": notation.numbers,
            "quantize": lambda flag, value: notation.quantization(value),
            "select": notation.selection,
            "cmap": lambda flag, value: notation.word(flag, value, words.CMAPS),
            "depth": lambda flag, value: int(notation.word(flag, value, ("8", "16", "32"))),
        }
        for name, parse in parsers.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, parse(f"--{name}", getattr(self, name)))
        if self.std and 0 in self.std:
            raise UsageError("--std cannot be 0.")
        if self.depth != 8 and (self.argmax or self.cmap not in (None, "gray")):
            raise UsageError("colour maps and --argmax give 8-bit pictures, so leave out --depth.")

    def frames(self, tensor: Tensor) -> Frames:
        return find_frames(tensor, Clues(self.layout, self.shape, self.color, self.recipe, self.argmax))


def _range(flag: str, value: Any) -> object:
    if isinstance(value, Percentiles):
        return value
    if isinstance(value, str):
        text = value.strip().lower()
        if text in ("auto", "minmax", "max"):
            return text
        if found := _PERCENTILES.fullmatch(text):
            if not float(found[1]) < float(found[2]) <= 100:
                raise notation.refuse(flag, value, _RANGES)
            return Percentiles(float(found[1]), float(found[2]))
    return notation.span(flag, value, _RANGES)
