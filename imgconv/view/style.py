"""How a mosaic looks, and what it is made of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from imgconv.core import notation
from imgconv.core.page import Array
from imgconv.view.colormaps import Color
from imgconv.view.words import FITS

Size = tuple[int, int]


class Box(NamedTuple):
    corners: tuple[float, float, float, float]
    """x0, y0, x1 and y1, as shares of the picture's width and height."""
    color: Color
    name: str


class Tile(NamedTuple):
    pixels: Array
    """H x W x 1, 3 or 4 bytes."""
    caption: str = ""
    picked: bool = False
    """Whether it is a label map, whose colours must not be mixed."""
    boxes: Sequence[Box] = ()
    correction: str = ""
    """Under a wrong prediction, a second line with the right class."""


class ColorBar(NamedTuple):
    cmap: str
    low: str
    middle: str
    high: str
    name: str = ""
    """Among several bars, the inputs that it is for."""


class Swatch(NamedTuple):
    color: Color
    name: str


@dataclass
class Sheet:
    """What a mosaic shows."""

    tiles: list[Tile]
    cols: int | None = None
    headings: Sequence[str] = ()
    """One for each column."""
    bars: list[ColorBar] = field(default_factory=list)
    legend: list[Swatch] = field(default_factory=list)


@dataclass(frozen=True)
class Style:
    """Each field takes a Python value or the flag's own text."""

    cols: int | None = None
    rows: int | None = None
    gap: int = 2
    background: Color = (255, 255, 255)
    tile: Size | None = None
    fit: str = "pad"
    zoom: int | None = None
    title: str | None = None
    font: str | None = None

    def __post_init__(self) -> None:
        for name, parse in _PARSERS.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, parse(f"--{name}", getattr(self, name)))

    def columns(self, sheet: Sheet) -> int:
        count = len(sheet.tiles)
        wanted = sheet.cols or self.cols or (-(-count // self.rows) if self.rows else math.isqrt(count - 1) + 1)
        return min(wanted, count)


_PARSERS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("cols", "rows", "zoom"), notation.integer),
    "title": lambda flag, value: str(value),
    "gap": lambda flag, value: notation.integer(flag, value, least=0),
    "background": notation.color,
    "tile": notation.size,
    "fit": lambda flag, value: notation.word(flag, value, FITS),
}
