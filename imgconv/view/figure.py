"""From grid's inputs to a sheet of tiles, with their overlays, boxes, captions and key."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any

from imgconv.containers.manifest import Manifest
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.fields.class_lists import read_classes
from imgconv.view import colormaps, keys, overlay, render, roles
from imgconv.view.arrangement import Arrangement, Cell, arrange, open_series, rows_over
from imgconv.view.boxes import stored_boxes
from imgconv.view.captions import Captions
from imgconv.view.interpret import interpret
from imgconv.view.levels import spell
from imgconv.view.predictions import Predictions, Verdict
from imgconv.view.reading import Reading, is_path
from imgconv.view.render import Tally
from imgconv.view.series import Entry, Series, TensorSeries, merged_notes, subjects_of
from imgconv.view.style import Sheet, Style, Swatch, Tile
from imgconv.view.subject import Subject


@dataclass(frozen=True)
class Annotations:
    """What is drawn on and under the tiles."""

    captions: Any = None
    overlay: Any = None
    opacity: Any = None
    classes: Any = None
    predictions: Any = None
    no_boxes: bool = False


@dataclass
class Figure:
    sheet: Sheet
    style: Style
    total: int
    """How many tiles there would be with no limit."""
    notes: list[str]
    inputs: list[str] = field(default_factory=list)
    """The files that it was drawn from."""
    manifests: list[Manifest] = field(default_factory=list)


def compose(inputs: Sequence[Any], max_tiles: int | None, jobs: int | None, **flags: Any) -> Figure:
    """`flags` are the fields of Style and Annotations, and the reading flags. None means not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    style = Style(**{entry.name: given.pop(entry.name) for entry in fields(Style) if entry.name in given})
    annotations = Annotations(
        **{entry.name: given.pop(entry.name) for entry in fields(Annotations) if entry.name in given}
    )
    reading = Reading.parse(**given).guessing()
    if reading.view.depth != 8:
        raise UsageError("a mosaic has 8 bits. `imgconv to-image` writes deeper pictures.")
    most = notation.integer("--max-tiles", 2**31 if max_tiles is None else max_tiles)
    return _Composer(reading, style, annotations, jobs).compose(inputs, most)


class _Composer:
    def __init__(self, reading: Reading, style: Style, annotations: Annotations, jobs: int | None) -> None:
        self.reading, self.style, self.annotations, self.jobs = reading, style, annotations, jobs
        self.captions = Captions(annotations.captions)
        self.classes = read_classes(annotations.classes, may_repeat=True)
        self.opacity = _opacity(annotations)
        self.notes: list[str] = []
        self.tally = Tally()
        self.overlaid: dict[int, Entry] = {}
        """By place, the map to lay over a sample."""
        self.predictions: Predictions | None = None

    def compose(self, inputs: Sequence[Any], most: int) -> Figure:
        annotations, style = self.annotations, self.style
        series = open_series(inputs, self.reading, style, self.jobs, self.notes)
        maps = roles.assign(series, self.notes) if len(series) > 1 else []
        over = (
            []
            if annotations.overlay is None
            else self._open_overlay([one for one in series if one not in maps] or series[:1])
        )
        if len(series) + len(over) > 1:
            roles.share_projection([*series, *over])
        arrangement = arrange(series, style, most, self.notes)
        entries = {one: [cell.entry for cell in arrangement.cells if cell.series is one] for one in series}
        if over:
            entries[over[0]] = self._pair_overlay(over[0], arrangement)
        subjects = self._interpret(entries, [*maps, *over])
        overlay.spot_black_and_white(subjects_of(list(self.overlaid.values())), self.notes)
        self.captions.fit(arrangement.count, arrangement.chosen)
        self._open_predictions(arrangement)

        room = most if arrangement.cols or not (style.rows and style.cols) else min(most, style.rows * style.cols)
        tiles = self._tiles(arrangement, entries)
        sheet = Sheet(list(tiles if arrangement.cols else islice(tiles, room)), arrangement.cols)
        sheet.headings = [] if self.captions.kind == "none" else arrangement.headings
        self._add_key(sheet, entries, maps)
        self._caption_tiles(sheet)

        notes = [*self.notes, *(note for one in entries for note in one.notes), *merged_notes(subjects)]
        notes += [*self.tally.notes(), *(self.predictions.notes() if self.predictions else ())]
        if len(sheet.tiles) < arrangement.total:
            way_out = "--rows and --cols hold no more" if room < most else "--max-tiles or --select changes that"
            notes.append(f"drew the first {len(sheet.tiles):,} of {arrangement.total:,} tiles; {way_out}")
        named = (annotations.captions, annotations.classes, annotations.predictions)
        files = [*(file for one in entries for file in one.files()), *map(os.fspath, filter(is_path, named))]
        manifests = [manifest for one in entries if isinstance(one, TensorSeries) for manifest in one.manifests()]
        return Figure(sheet, style, arrangement.total, notes, files, manifests)

    def _open_overlay(self, under: list[Series]) -> list[Series]:
        given = self.annotations.overlay
        over = open_series(given if isinstance(given, list) else [given], self.reading, self.style, self.jobs, [])
        overlay.prepare(over[0], under)
        return over

    def _pair_overlay(self, over: Series, arrangement: Arrangement) -> list[Entry]:
        rows = rows_over(over, arrangement)
        entries = over.entries(list(rows.values()))
        by_row = {entry.row: entry for entry in entries}
        self.overlaid = {place: by_row[row] for place, row in rows.items() if row in by_row}
        if first := next((cell for cell in arrangement.cells if cell.place in self.overlaid), None):
            overlay.note_other_shape(first.entry.subject, self.overlaid[first.place or 0].subject, self.notes)
        return entries

    def _interpret(self, entries: dict[Series, list[Entry]], maps: list[Series]) -> list[Subject]:
        """Maps share their scale. Pictures keep their own, unless `--scope all` or a `--range` is for them."""
        shared = [one for one in entries if one in maps or one.view.scope or one.view.range != "auto" or one.view.cmap]
        for group in (shared, *([one] for one in entries if one not in shared)):
            may_be_masks = self.annotations.predictions is None and (group is shared or not maps)
            classes = len(self.classes or ()) if may_be_masks else 0
            interpret([subject for one in group for subject in subjects_of(entries[one])], classes)
        return [subject for own in entries.values() for subject in subjects_of(own)]

    def _open_predictions(self, arrangement: Arrangement) -> None:
        if self.annotations.predictions is None:
            return
        tensor = Reading.parse().tensor(self.annotations.predictions, "the predictions")
        first = arrangement.leading[0]
        manifest = arrangement.cells[0].entry.subject.manifest
        folders = sorted({name.partition("/")[0] for name in first.names or () if "/" in name})
        labelled = manifest.classes if manifest and manifest.classes else folders
        self.predictions = Predictions(tensor, arrangement.count, self.classes, labelled)

    def _tiles(self, arrangement: Arrangement, entries: dict[Series, list[Entry]]) -> Iterator[Tile]:
        has_other_use = self.overlaid or self.predictions or len(entries) > 1
        boxes = {
            one: stored_boxes(one, entries[one], None if has_other_use else self.classes)
            for one in ([] if self.annotations.no_boxes else arrangement.leading)
        }
        shows_files = (
            sum(len(one.tensors) for one in arrangement.leading if isinstance(one, TensorSeries) and one.path) > 1
        )
        for cell in arrangement.cells:
            entry, subject = cell.entry, cell.entry.subject
            verdict = self._verdict(cell, subject.frames.tensor.name if shows_files else None)
            own_boxes = boxes.get(cell.series, {}).get(entry.row, ())
            pictures = render.pictures(subject, entry.sample, self.tally, colormaps.figure_palette())
            for part, picture in zip(render.parts(subject, entry.sample), pictures, strict=True):
                pixels, words = picture.pixels, [verdict.caption]
                if cell.place is not None and cell.place in self.overlaid:
                    pixels = overlay.laid_over(pixels, self.overlaid[cell.place], part.plane, self.opacity, self.tally)
                if self.captions.kind != "none":
                    words += picture.tag.split("_")
                if self.captions.kind == "auto" and subject.own_range and subject.options.cmap:
                    words.append(spell(picture.spans[0]))
                yield Tile(pixels, " ".join(filter(None, words)), subject.is_labels, own_boxes, verdict.correction)

    def _verdict(self, cell: Cell, file_name: str | None) -> Verdict:
        if cell.place is None:
            return Verdict("")
        caption = self.captions.of(cell.entry, cell.place, file_name)
        if self.predictions is None:
            return Verdict(caption)
        verdict = self.predictions.verdict(cell.place, cell.entry.label)
        is_asked = self.captions.file or self.captions.kind != "auto"
        return verdict._replace(caption=f"{caption}: {verdict.caption}" if is_asked and caption else verdict.caption)

    def _add_key(self, sheet: Sheet, entries: dict[Series, list[Entry]], maps: list[Series]) -> None:
        """Grey maps get a bar only where they share a measured scale, which nothing else would show."""
        subjects = {subject: one for one, own in entries.items() for subject in subjects_of(own)}
        grey = [
            subject
            for subject, one in subjects.items()
            if one in maps and subject.is_measured and not subject.own_range and not subject.is_color
        ]
        with_bar = grey if len(grey) > 1 and self.captions.kind != "none" else []
        sheet.bars = keys.color_bars(
            {
                subject: one.heading or ""
                for subject, one in subjects.items()
                if subject.options.cmap or subject in with_bar
            }
        )
        composite = next((subject for subject in subjects if subject.options.composite), None)
        if composite:
            sheet.legend = keys.channel_swatches(composite, None if self.tally.labels else self.classes)
        sheet.legend += keys.class_swatches(self.tally.labels, self.classes)
        sheet.legend += sorted(
            {Swatch(box.color, box.name) for tile in sheet.tiles for box in tile.boxes}, key=lambda swatch: swatch.name
        )
        has_classes = any(subject.is_labels for subject in subjects)
        if self.classes and not (sheet.legend or has_classes or self.predictions):
            raise UsageError(
                "--classes names the classes of masks, boxes or --predictions, and this mosaic has none. "
                "For class scores, add --argmax."
            )

    def _caption_tiles(self, sheet: Sheet) -> None:
        if (texts := self.captions.for_tiles) is not None:
            if len(texts) != len(sheet.tiles):
                raise UsageError(f"there are {len(texts)} captions for {len(sheet.tiles)} tiles.")
            sheet.tiles = [tile._replace(caption=text) for tile, text in zip(sheet.tiles, texts, strict=True)]


def _opacity(annotations: Annotations) -> float:
    if annotations.opacity is None:
        return 0.5
    if annotations.overlay is None:
        raise UsageError("--opacity is that of an overlay. Add --overlay MAP.")
    (opacity,) = notation.numbers("--opacity", annotations.opacity, "a number from 0 to 1", (1,))
    if not 0 <= opacity <= 1:
        raise notation.refuse("--opacity", annotations.opacity, "a number from 0 to 1")
    return opacity
