"""What explains a mosaic's colours: its bars and its legend."""

import numpy as np
from PIL import Image, ImageDraw

from imgconv.view import colormaps
from imgconv.view.colormaps import Color
from imgconv.view.levels import spell, ticks
from imgconv.view.style import ColorBar, Sheet, Swatch
from imgconv.view.subject import Subject
from imgconv.view.text import Pen

MOST_IN_LEGEND = 40
_MOST_BARS = 3
_WIDEST_NAME = 14
"""In font sizes."""


def color_bars(subjects: list[Subject]) -> list[ColorBar]:
    """One for each scale. A subject without a colour map gets a grey one."""
    bars = list(dict.fromkeys(_color_bar(subject) for subject in subjects if not subject.is_labels))
    return bars if len(bars) <= _MOST_BARS else [ColorBar(bars[0].cmap, "min", "", "max")]


def _color_bar(subject: Subject) -> ColorBar:
    cmap = subject.options.cmap or "gray"
    spans = {span for sample in subject.drawn for span in subject.spans_of(sample)}
    if subject.own_range or len(spans) > 1:
        ends = {"max": ("0", "", "max"), "centred": ("-max", "0", "max")}
        return ColorBar(cmap, *ends.get(str(subject.own_range), ("min", "", "max")))
    return ColorBar(cmap, *ticks(spans.pop()))


def class_swatches(indices: set[int], names: list[str] | None) -> list[Swatch]:
    return [Swatch(colormaps.figure_color(index), class_name(index, names)) for index in sorted(indices)]


def class_name(index: int, names: list[str] | None) -> str:
    return names[index] if names and 0 <= index < len(names) else str(index)


def channel_swatches(subject: Subject, names: list[str] | None) -> list[Swatch]:
    """A composite's colours, each with its channel and its range."""
    colors: tuple[Color, ...] = subject.options.composite or ()
    spans = () if subject.own_range else subject.spans_of(subject.samples[0]) * len(colors)
    swatches = []
    for place, (color, channel) in enumerate(zip(colors, subject.channels, strict=True)):
        name = names[channel] if names and channel < len(names) else f"channel {channel}"
        swatches.append(Swatch(color, f"{name}  {spell(spans[place])}" if spans else name))
    return swatches


def draw_key(sheet: Sheet, pen: Pen, height: int) -> Image.Image:
    """The colour bars and the legend, side by side."""
    parts = [_draw_bar(bar, pen, min(max(height, 4 * pen.line), 24 * pen.line)) for bar in sheet.bars]
    if sheet.legend:
        parts.append(_draw_legend(sheet.legend, pen, height))
    size = (sum(part.width for part in parts), max((part.height for part in parts), default=0))
    key = Image.new("RGB", size, pen.background)
    for index, part in enumerate(parts):
        key.paste(part, (sum(before.width for before in parts[:index]), 0))
    return key


def _draw_bar(bar: ColorBar, pen: Pen, height: int) -> Image.Image:
    unit, room = pen.size, max(map(pen.width, bar[1:]))
    image = Image.new("RGB", (3 * unit + room, height), pen.background)
    shades = colormaps.ramp(bar.cmap)[np.linspace(255, 0, height).round().astype(int)]
    image.paste(Image.fromarray(np.repeat(shades[:, None], unit, axis=1)), (unit, 0))
    ImageDraw.Draw(image).rectangle((unit, 0, 2 * unit - 1, height - 1), outline=pen.ink)
    for words, y, anchor in ((bar.high, 0, "lt"), (bar.middle, height // 2, "lm"), (bar.low, height - 1, "lb")):
        pen.write(image, words, 2 * unit + unit // 2, y, room, anchor)
    return image


def _draw_legend(legend: list[Swatch], pen: Pen, height: int) -> Image.Image:
    names = [swatch.name for swatch in legend[:MOST_IN_LEGEND]]
    names += [f"+{len(legend) - len(names)}"] if len(legend) > len(names) else []
    unit, per_column = pen.size, max(height // pen.line, 5)
    room = min(max(map(pen.width, names)), _WIDEST_NAME * unit)
    column = 3 * unit + room
    size = (-(-len(names) // per_column) * column, min(len(names), per_column) * pen.line)
    image = Image.new("RGB", size, pen.background)
    for place, name in enumerate(names):
        x, y = unit + place // per_column * column, place % per_column * pen.line
        if place < MOST_IN_LEGEND:
            ImageDraw.Draw(image).rectangle((x, y, x + unit, y + unit), legend[place].color, pen.ink)
        pen.write(image, name, x + unit + unit // 2, y + unit // 2, room, "lm")
    return image
