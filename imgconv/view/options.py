"""How to read a tensor as pictures: the flags that to-image, grid, inspect and diff share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from imgconv.containers.axes import Clues
from imgconv.containers.frames import Frames, find_frames
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.recipe import Recipe
from imgconv.view import words
from imgconv.view.colormaps import Color
from imgconv.view.levels import Percentiles, Span

_PERCENTILES = re.compile(r"p([0-9]+\.?[0-9]*):p?([0-9]+\.?[0-9]*)")
_RANGES = "auto, LO:HI (or one for each channel), minmax, max, or two percentiles such as p1:p99"


@dataclass(frozen=True)
class ViewOptions:
    """Each field takes a Python value or the flag's own text."""

    layout: str | None = None
    color: str | None = None
    shape: tuple[int, ...] | None = None
    range: str | tuple[Span, ...] | Percentiles = "auto"
    scope: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    quantize: tuple[float, int] | None = None
    recipe: Recipe | None = None
    """What `--preset` or `--like` says to undo."""
    select: str | None = None
    sample: int | None = None
    seed: int | None = None
    channels: str | None = None
    project: str | None = None
    composite: tuple[Color, ...] | None = None
    cmap: str | None = None
    argmax: bool = False
    depth: int = 8

    def __post_init__(self) -> None:
        for name, parse in _PARSERS.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, parse(f"--{name}", getattr(self, name)))
        if self.std and 0 in self.std:
            raise UsageError("--std cannot be 0.")
        if self.depth != 8 and (self.argmax or self.cmap not in (None, "gray")):
            raise UsageError("colour maps and --argmax give 8-bit pictures, so leave out --depth.")
        if self.seed is not None and not self.sample:
            raise UsageError("--seed picks the samples of --sample. Add --sample N.")

    @property
    def has_ramp(self) -> bool:
        """Whether numbers become the colours of a continuous colour map."""
        return self.cmap not in (None, "gray", "labels")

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
        value = [pair.split(":") for pair in text.split(",")] if text.count(":") > 1 else text
    is_nested = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
    return tuple(notation.span(flag, pair, _RANGES) for pair in (value if is_nested else [value]))


def _colors(flag: str, value: Any) -> tuple[Color, ...]:
    names = value.lower().split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or any(str(name).strip().isdigit() for name in names):
        raise notation.refuse(flag, value, "a colour for each channel, such as magenta,green or '#00aaff,yellow'")
    # CSS's green is half as bright as its red and blue.
    return tuple(notation.color(flag, "lime" if str(name).strip() == "green" else name) for name in names)


def _switch(flag: str, value: Any) -> bool:
    """In a file's brackets it is text, as in `[argmax=true]`."""
    return notation.word(flag, value, ("true", "false", "1", "0")) in ("true", "1")


def _one_of(choices: tuple[str, ...]) -> Callable[[str, Any], str]:
    return lambda flag, value: notation.word(flag, value, choices)


_PARSERS: dict[str, Callable[[str, Any], object]] = {
    "layout": _one_of(words.LAYOUTS),
    "color": _one_of(words.COLORS),
    "shape": notation.shape,
    "range": _range,
    "scope": _one_of(words.SCOPES),
    "mean": notation.numbers,
    "std": notation.numbers,
    "quantize": lambda flag, value: notation.quantization(value),
    "select": notation.selection,
    "sample": notation.integer,
    "seed": lambda flag, value: notation.integer(flag, value, least=0),
    "channels": notation.selection,
    "project": _one_of(words.PROJECTIONS),
    "composite": _colors,
    "argmax": _switch,
    "cmap": _one_of(words.CMAPS),
    "depth": lambda flag, value: int(notation.word(flag, value, words.DEPTHS)),
}
