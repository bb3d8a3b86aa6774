"""Which samples of which inputs a mosaic holds, and whether the inputs stand side by side or follow one another."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from imgconv.codecs.suffixes import without_suffix
from imgconv.core.errors import ImgconvError, counted, listed
from imgconv.core.page import Page
from imgconv.view.reading import Reading
from imgconv.view.series import Entry, Series, TensorSeries
from imgconv.view.style import Style
from imgconv.view.subject import describe
from imgconv.view.thumbnails import ImageSeries, PageSeries


class Cell(NamedTuple):
    entry: Entry
    series: Series
    place: int | None
    """Its number among the samples that captions, predictions and overlays count. None beside the first column."""


@dataclass
class Arrangement:
    leading: list[Series]
    """The inputs whose samples are counted: the first column, or all of them."""
    cells: list[Cell] = field(default_factory=list)
    chosen: list[int] = field(default_factory=list)
    """The places that were asked for, drawn or not."""
    total: int = 0
    """How many tiles there would be with no limit."""
    cols: int | None = None
    headings: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(series.count for series in self.leading)


def open_series(
    inputs: Sequence[Any], reading: Reading, style: Style, jobs: int | None, notes: list[str]
) -> list[Series]:
    """Images that come one after another are one series, unless they are folders that pair up by name."""
    series: list[Series] = []

    def kind(numbered: tuple[int, Any]) -> object:
        index, item = numbered
        if isinstance(item, Page):
            return Page
        return reading.for_source(item)[1] if reading.is_images(item) else index

    for key, group in groupby(enumerate(inputs), kind):
        items = [item for _, item in group]
        if key is Page:
            series.append(PageSeries(items, reading))
        elif isinstance(key, Reading):
            series += _images([os.fspath(reading.for_source(item)[0]) for item in items], key, style, jobs, notes)
        else:
            series.append(TensorSeries(items[0], reading, f"array {key}" if len(inputs) > 1 else "the array"))
    return series


def _images(paths: list[str], reading: Reading, style: Style, jobs: int | None, notes: list[str]) -> list[Series]:
    if len(paths) > 1 and all(map(os.path.isdir, paths)):
        try:
            apart: list[Series] = [ImageSeries([path], reading, style, jobs) for path in paths]
        except ImgconvError:  # one holds no images
            apart = []
        stems = [set(_stems(series)) for series in apart]
        if apart and all(own == stems[0] for own in stems):
            return apart
        if apart and (shared := set.intersection(*stems)):
            lone = sorted(set.union(*stems) - shared)
            notes.append(f"the folders follow one another, since not all of them have {listed(lone, 3)}")
    return [ImageSeries(paths, reading, style, jobs)]


def _stems(series: Series) -> list[str]:
    return [without_suffix(name) for name in series.names or ()]


def arrange(series: list[Series], style: Style, most: int, notes: list[str]) -> Arrangement:
    rows = [one.chosen() for one in series]
    if len(series) > 1 and (paired := _paired_rows(series, rows, notes)):
        return _side_by_side(series, paired, style, most)
    arrangement, offset = Arrangement(series), 0
    room = min(most, style.rows * style.cols) if style.rows and style.cols else most
    for one, own in zip(series, rows, strict=True):
        entries = one.entries(own, max(0, room - arrangement.total))
        arrangement.cells += (Cell(entry, one, offset + entry.row) for entry in entries)
        arrangement.chosen += (offset + row for row in own)
        arrangement.total, offset = arrangement.total + one.total, offset + one.count
    return arrangement


def _paired_rows(series: list[Series], rows: list[Sequence[int]], notes: list[str]) -> list[Sequence[int]] | None:
    """Single tensors pair up by position, and folders by name."""
    first = series[0]
    if all(isinstance(one, TensorSeries) and len(one.tensors) == 1 for one in series):
        if len(set(map(len, rows))) > 1:
            notes.append("the tensors differ in length, so they follow one another, not side by side")
            return None
        # One picture from each of a few files is a row too. Many such files are just a batch.
        if first.count == 1 and sum(describe(one.specimen(), one.view).per_sample for one in series) > 3:
            return None
        return [
            rows[0] if one.count == first.count and "select" not in one.own_flags else own
            for one, own in zip(series, rows, strict=True)
        ]
    stems = _stems(first)
    if not stems or any(sorted(_stems(one)) != sorted(stems) for one in series) or len(set(stems)) < len(stems):
        return None
    by_stem = [{stem: row for row, stem in enumerate(_stems(one))} for one in series]
    return [[own[stems[row]] for row in rows[0]] for own in by_stem]


def _side_by_side(series: list[Series], rows: list[Sequence[int]], style: Style, most: int) -> Arrangement:
    """One row per sample. `--cols` or `--rows` may put several such groups in a row."""
    columns = []
    for one, own in zip(series, rows, strict=True):
        by_row = {entry.row: entry for entry in one.entries(own, max(1, most // len(series)))}
        columns.append([by_row.get(row) for row in own])
    lines = [[entry for entry in line if entry] for line in zip(*columns, strict=True) if all(line)]
    widths = {tuple(entry.subject.per_sample for entry in line) for line in lines}
    if len(widths) != 1 or any(
        one.noun == "files" and line.subject.frames.count > 1 for one, line in zip(series, lines[0], strict=True)
    ):
        raise ImgconvError("the inputs' files do not each hold the same pictures, so draw one input at a time.")
    (each,) = widths
    width, count = sum(each), min(one.total // per for one, per in zip(series, each, strict=True))
    groups = max(1, (style.cols or 0) // width) if style.cols or not style.rows else -(-count // style.rows)
    arrangement = Arrangement(series[:1], chosen=list(rows[0]), total=count * width, cols=groups * width)
    for line in lines[: min(max(1, most // width), groups * style.rows if style.rows else count)]:
        arrangement.cells += (
            Cell(entry, one, entry.row if one is series[0] else None) for one, entry in zip(series, line, strict=True)
        )
    if all(one.heading for one in series):
        headings = [one.heading or "" for one, per in zip(series, each, strict=True) for _ in range(per)]
        arrangement.headings = headings * min(groups, len(arrangement.cells) // len(series))
    return arrangement


def rows_over(overlay: Series, arrangement: Arrangement) -> dict[int, int]:
    """For each place that is drawn, the overlay's row: the one of its name, else the one in its position."""
    places = list(dict.fromkeys(cell.place for cell in arrangement.cells if cell.place is not None))
    stems, own = [stem for series in arrangement.leading for stem in _stems(series)], _stems(overlay)
    by_stem = {stem: row for row, stem in enumerate(own)}
    is_named = len(stems) == arrangement.count and len(by_stem) == len(own) > 1
    if is_named and by_stem.keys() & stems:
        if missing := [stems[place] for place in places if stems[place] not in by_stem]:
            raise ImgconvError(f"{overlay.path} has no map for {listed(missing)}. Leave those out with --select.")
        return {place: by_stem[stems[place]] for place in places}
    if overlay.count == arrangement.count:
        return {place: place for place in places}
    if overlay.count == len(arrangement.chosen):
        return {place: arrangement.chosen.index(place) for place in places}
    raise ImgconvError(
        f"{overlay.path or 'the overlay'} holds {counted(overlay.count, 'map')} for "
        f"{counted(arrangement.count, 'picture')}. If its axes are misread, name them, as in 'MAP[layout=nhw]'."
    )
