"""Tiles in rows, with their captions, a title, and a colour bar or legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from imgconv.core import notation
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe
from imgconv.transform import geometry
from imgconv.view import colormaps, text
from imgconv.view.words import CAPTIONS, FITS

Size = tuple[int, int]

MAX_PIXELS = 250_000_000
_SMALLEST_TILE = 96
_MIXED_TILE = 256
_LONGEST_SIDE = 8192
_MOST_IN_LEGEND = 40


class Tile(NamedTuple):
    pixels: Array
    """H x W x 1, 3 or 4 bytes."""
    caption: str = ""
    picked: bool = False
    """Whether it is a label map, whose colours must not be mixed."""


class ColorBar(NamedTuple):
    cmap: str
    low: str
    middle: str
    high: str


@dataclass
class Sheet:
    """What a mosaic shows."""

    tiles: list[Tile]
    cols: int | None = None
    headings: Sequence[str] = ()
    """One for each column."""
    bars: list[ColorBar] = field(default_factory=list)
    legend: list[int] = field(default_factory=list)
    """The label indices to explain."""


@dataclass(frozen=True)
class Style:
    """Each field takes a Python value or the flag's own text."""

    cols: int | None = None
    rows: int | None = None
    gap: int = 2
    background: tuple[int, int, int] = (255, 255, 255)
    tile: Size | None = None
    fit: str = "pad"
    zoom: int | None = None
    title: str | None = None
    captions: str = "auto"
    font: str | None = None

    def __post_init__(self) -> None:
        parsers: dict[str, Any] = {
            **dict.fromkeys(("cols", "rows", "zoom"), notation.integer),
            "title": lambda _, value: str(value),
            "gap": lambda flag, value: notation.integer(flag, value, least=0),
            "background": notation.color,
            "tile": notation.size,
            "fit": lambda flag, value: notation.word(flag, value, FITS),
            "captions": lambda flag, value: notation.word(flag, value, CAPTIONS),
        }
        for name, parse in parsers.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, parse(f"--{name}", getattr(self, name)))

    def columns(self, sheet: Sheet) -> int:
        count = len(sheet.tiles)
        wanted = sheet.cols or self.cols or (-(-count // self.rows) if self.rows else math.isqrt(count - 1) + 1)
        return min(wanted, count)


def _cell(sheet: Sheet, style: Style, cols: int) -> tuple[Size, int]:
    """The size that tiles are fitted into, and the whole factor that then enlarges them."""
    sizes = [(tile.pixels.shape[1], tile.pixels.shape[0]) for tile in sheet.tiles]
    width, height = style.tile or (max(size[0] for size in sizes), max(size[1] for size in sizes))
    if not style.tile and not style.zoom:
        most = _MIXED_TILE if len(set(sizes)) > 1 else _LONGEST_SIDE // max(cols, math.isqrt(len(sizes)))
        if len(set(sizes)) > 1:  # the usual shape among them, so that most tiles fill their cell
            aspect = float(np.clip(np.median([size[0] / size[1] for size in sizes]), 0.5, 2))
            side = min(most, max(width, height))
            width, height = max(1, round(side * min(aspect, 1))), max(1, round(side / max(aspect, 1)))
        elif max(width, height) > most:
            width, height = (max(1, side * most // max(sizes[0])) for side in sizes[0])
    least = _SMALLEST_TILE if len(sizes) <= 256 else _SMALLEST_TILE // 2
    return (width, height), style.zoom or (1 if style.tile else -(-least // max(width, height)))


def fitted(tile: Tile, size: Size, fit: str, background: tuple[int, int, int], zoom: int = 1) -> Image.Image:
    """The tile on its background, at `zoom` times `size`. Enlarging keeps hard edges."""
    page = Page.of(tile.pixels)
    scale = 1 if fit == "crop" else zoom
    placement = geometry.place(page.size, Recipe(size=(size[0] * scale, size[1] * scale), fit=fit))
    grows = placement.scaled[0] >= page.size[0] and placement.scaled[1] >= page.size[1]
    pixels = geometry.scale_and_crop(page, placement, "nearest" if grows or tile.picked else "lanczos", "auto").pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    cell = Image.new("RGB", placement.size, background)
    cell.paste(image, placement.corner, image if page.alpha else None)
    return cell.resize((size[0] * zoom, size[1] * zoom), Image.Resampling.NEAREST)


def draw(sheet: Sheet, style: Style, notes: list[str]) -> Image.Image:
    cols, tiles, gap = style.columns(sheet), sheet.tiles, style.gap
    rows = -(-len(tiles) // cols)
    size, zoom = _cell(sheet, style, cols)
    width, height = size[0] * zoom, size[1] * zoom
    captioned = any(tile.caption for tile in tiles)
    if len(tiles) == 1 and not (captioned or style.title or sheet.bars or sheet.legend):
        gap = 0  # as in torchvision's make_grid
    if len(tiles) * width * height > MAX_PIXELS:
        raise ImgconvError(
            f"{len(tiles):,} tiles of {width}x{height} are too large. Use --tile, --select or less --zoom."
        )
    pen = _Pen(style, max(11, min(width // 13, 28), min(cols * width // 130, 96)))
    # Text never shrinks below legible, so the cell grows round a narrow tile instead.
    texts = [*(tile.caption for tile in tiles), *sheet.headings]
    cell_width = max(width, min(pen.size * 5, max(map(pen.width, texts)) + 4) if any(texts) else 0)
    step = (cell_width + gap, height + gap + (pen.line if captioned else 0))
    body = (cols * step[0] + gap, rows * step[1] + gap)
    title = _Pen(style, max(15, round(pen.size * 1.35), min(body[0] // 45, 64)), bold=True)
    top = (round(title.size * 2.1) if style.title else 0) + (pen.line if sheet.headings else 0)
    key = _key(sheet, pen, body[1] - 2 * gap - (pen.line if captioned else 0))
    total = (
        max(body[0] + key.width, min(title.width(style.title or "") + 16, 480) if style.title else 0),
        top + max(body[1], key.height + 2 * gap),
    )
    if total[0] * total[1] > MAX_PIXELS:
        raise ImgconvError(f"the mosaic would be {total[0]}x{total[1]}. Use --tile, --select or a smaller --zoom.")

    canvas = Image.new("RGB", total, style.background)
    left = (total[0] - body[0] - key.width) // 2
    title.write(canvas, style.title or "", total[0] // 2, round(title.size * 1.05), total[0] - 8)
    for column, heading in enumerate(sheet.headings):
        x = left + gap + column * step[0] + cell_width // 2
        _Pen(style, pen.size, bold=True).write(canvas, heading, x, top - pen.line // 2, cell_width)
    for index, tile in enumerate(tiles):
        x, y = left + gap + index % cols * step[0], top + gap + index // cols * step[1]
        canvas.paste(fitted(tile, size, style.fit, style.background, zoom), (x + (cell_width - width) // 2, y))
        pen.write(canvas, tile.caption, x + cell_width // 2, y + height + pen.line // 2, cell_width - 4)
    canvas.paste(key, (left + body[0], top + gap))
    if text.lacks_letters("".join([*texts, style.title or ""]), pen.face):
        notes.append("the font lacks some letters of the text; --font FILE.ttf uses another")
    if not style.tile and any(tile.pixels.shape[1] > width or tile.pixels.shape[0] > height for tile in tiles):
        notes.append(f"fitted the pictures into {width}x{height} (--tile, --fit)")
    return canvas


class _Pen:
    def __init__(self, style: Style, size: int, bold: bool = False) -> None:
        self.size, self.line, self.background = size, round(size * 1.6), style.background
        self.face = text.font(size, bold, style.font)
        red, green, blue = style.background
        self.ink = (32, 33, 38) if 0.3 * red + 0.59 * green + 0.11 * blue > 127 else (238, 238, 242)

    def width(self, words: str) -> int:
        return math.ceil(self.face.getlength(text.drawable(words[:400])))

    def write(self, canvas: Image.Image, words: str, x: int, y: int, room: int, anchor: str = "mm") -> None:
        if words:
            ImageDraw.Draw(canvas).text((x, y), text.shortened(words, self.face, room), self.ink, self.face, anchor)


def _key(sheet: Sheet, pen: _Pen, height: int) -> Image.Image:
    """The colour bars and the legend, side by side."""
    parts = [_bar(bar, pen, min(max(height, 4 * pen.line), 24 * pen.line)) for bar in sheet.bars]
    if sheet.legend:
        parts.append(_legend(sheet.legend, pen, height))
    key = Image.new(
        "RGB",
        (sum(part.width for part in parts), max((part.height for part in parts), default=0)),
        pen.background,
    )
    for index, part in enumerate(parts):
        key.paste(part, (sum(before.width for before in parts[:index]), 0))
    return key


def _bar(bar: ColorBar, pen: _Pen, height: int) -> Image.Image:
    unit, room = pen.size, max(map(pen.width, bar[1:]))
    image = Image.new("RGB", (3 * unit + room, height), pen.background)
    shades = colormaps.ramp(bar.cmap)[np.linspace(255, 0, height).round().astype(int)]
    image.paste(Image.fromarray(np.repeat(shades[:, None], unit, axis=1)), (unit, 0))
    ImageDraw.Draw(image).rectangle((unit, 0, 2 * unit - 1, height - 1), outline=pen.ink)
    for words, y, anchor in (
        (bar.high, 0, "lt"),
        (bar.middle, height // 2, "lm"),
        (bar.low, height - 1, "lb"),
    ):
        pen.write(image, words, 2 * unit + unit // 2, y, room, anchor)
    return image


def _legend(indices: list[int], pen: _Pen, height: int) -> Image.Image:
    words = [str(index) for index in indices[:_MOST_IN_LEGEND]]
    words += [f"+{len(indices) - len(words)}"] if len(indices) > len(words) else []
    unit, per_column = pen.size, max(height // pen.line, 5)
    column = 3 * unit + max(map(pen.width, words))
    size = (-(-len(words) // per_column) * column, min(len(words), per_column) * pen.line)
    image = Image.new("RGB", size, pen.background)
    for place, word in enumerate(words):
        x, y = unit + place // per_column * column, place % per_column * pen.line
        if place < _MOST_IN_LEGEND:
            color = colormaps.label_color(indices[place])
            ImageDraw.Draw(image).rectangle((x, y, x + unit, y + unit), color, pen.ink)
        pen.write(image, word, x + unit + unit // 2, y + unit // 2, column, "lm")
    return image
