"""What explains a mosaic's colours: its bars and its legend."""

from itertools import accumulate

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


def color_bars(headings: dict[Subject, str]) -> list[ColorBar]:
    """One for each scale, or for each colour map if those are too many. Several bear their subjects' headings."""
    bars = {subject: _color_bar(subject) for subject in headings if not subject.is_labels}
    if len(set(bars.values())) > _MOST_BARS:
        bars = {subject: ColorBar(bar.cmap, "min", "", "max") for subject, bar in bars.items()}
    names: dict[ColorBar, dict[str, None]] = {}
    for subject, bar in bars.items():
        names.setdefault(bar, {})[headings[subject]] = None
    return [bar._replace(name=", ".join(filter(None, own))) if len(names) > 1 else bar for bar, own in names.items()]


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
    unit, room = pen.size, max(map(pen.width, (bar.low, bar.middle, bar.high)))
    width = max(3 * unit + room, unit + min(pen.width(bar.name), _WIDEST_NAME * unit))
    image, top = Image.new("RGB", (width, height), pen.background), pen.line if bar.name else 0
    pen.write(image, bar.name, unit, unit // 2, width - unit, "lm")
    shades = colormaps.ramp(bar.cmap)[np.linspace(255, 0, height - top).round().astype(int)]
    image.paste(Image.fromarray(np.repeat(shades[:, None], unit, axis=1)), (unit, top))
    ImageDraw.Draw(image).rectangle((unit, top, 2 * unit - 1, height - 1), outline=pen.ink)
    ticks_at = ((bar.high, top, "lt"), (bar.middle, (top + height) // 2, "lm"), (bar.low, height - 1, "lb"))
    for words, y, anchor in ticks_at:
        pen.write(image, words, 2 * unit + unit // 2, y, room, anchor)
    return image


def _draw_legend(legend: list[Swatch], pen: Pen, height: int) -> Image.Image:
    names = [swatch.name for swatch in legend[:MOST_IN_LEGEND]]
    names += [f"+{len(legend) - len(names)}"] if len(legend) > len(names) else []
    unit, per_column = pen.size, max(height // pen.line, 5)
    columns = [names[start : start + per_column] for start in range(0, len(names), per_column)]
    rooms = [min(max(map(pen.width, column)), _WIDEST_NAME * unit) for column in columns]
    lefts = [0, *accumulate(3 * unit + room for room in rooms)]
    image = Image.new("RGB", (lefts[-1], len(columns[0]) * pen.line), pen.background)
    for place, name in enumerate(names):
        column, row = divmod(place, per_column)
        x, y = unit + lefts[column], row * pen.line
        if place < MOST_IN_LEGEND:
            ImageDraw.Draw(image).rectangle((x, y, x + unit, y + unit), legend[place].color, pen.ink)
        pen.write(image, name, x + unit + unit // 2, y + unit // 2, rooms[column], "lm")
    return image
