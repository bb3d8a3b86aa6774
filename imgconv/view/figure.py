"""From grid's inputs to a sheet of tiles, with their overlays, boxes, captions and key."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any

from imgconv.containers.manifest import Manifest
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.fields.classes import read_classes
from imgconv.view import colormaps, keys, render, roles
from imgconv.view.arrangement import Arrangement, arrange, open_series
from imgconv.view.captions import Captions
from imgconv.view.interpret import interpret
from imgconv.view.levels import spell
from imgconv.view.reading import Reading, is_path
from imgconv.view.render import Tally
from imgconv.view.series import Entry, Series, TensorSeries, merged_notes, subjects_of
from imgconv.view.style import Sheet, Style, Swatch, Tile
from imgconv.view.subject import Subject


@dataclass(frozen=True)
class Annotations:
    """What is drawn on and under the tiles."""

    captions: Any = None
    classes: Any = None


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
        self.captions, self.classes = Captions(annotations.captions), read_classes(annotations.classes)
        self.notes: list[str] = []
        self.tally = Tally()

    def compose(self, inputs: Sequence[Any], most: int) -> Figure:
        annotations, style = self.annotations, self.style
        series = open_series(inputs, self.reading, style, self.jobs, self.notes)
        maps = roles.assign(series, self.notes) if len(series) > 1 else []
        arrangement = arrange(series, style, most, self.notes)
        entries = {one: [cell.entry for cell in arrangement.cells if cell.series is one] for one in series}
        subjects = self._interpret(entries, maps)
        self.captions.fit(arrangement.count, arrangement.chosen)

        room = most if arrangement.cols or not (style.rows and style.cols) else min(most, style.rows * style.cols)
        tiles = self._tiles(arrangement, entries)
        sheet = Sheet(list(tiles if arrangement.cols else islice(tiles, room)), arrangement.cols)
        sheet.headings = [] if self.captions.kind == "none" else arrangement.headings
        self._add_key(sheet, subjects, [subject for one in maps for subject in subjects_of(entries[one])])
        self._caption_tiles(sheet)

        notes = [*self.notes, *(note for one in entries for note in one.notes), *merged_notes(subjects)]
        notes += self.tally.notes()
        if len(sheet.tiles) < arrangement.total:
            way_out = "--rows and --cols hold no more" if room < most else "--max-tiles or --select changes that"
            notes.append(f"drew the first {len(sheet.tiles):,} of {arrangement.total:,} tiles; {way_out}")
        named = (annotations.captions, annotations.classes)
        files = [*(file for one in entries for file in one.files()), *map(os.fspath, filter(is_path, named))]
        manifests = [manifest for one in entries if isinstance(one, TensorSeries) for manifest in one.manifests()]
        return Figure(sheet, style, arrangement.total, notes, files, manifests)

    def _interpret(self, entries: dict[Series, list[Entry]], maps: list[Series]) -> list[Subject]:
        """Maps share their scale. Pictures keep their own, unless `--scope all` or a `--range` is for them."""
        shared = [one for one in entries if one in maps or one.view.scope or one.view.range != "auto" or one.view.cmap]
        for group in (shared, *([one] for one in entries if one not in shared)):
            may_be_masks = group is shared or not maps
            classes = len(self.classes or ()) if may_be_masks else 0
            interpret([subject for one in group for subject in subjects_of(entries[one])], classes)
        return [subject for own in entries.values() for subject in subjects_of(own)]

    def _tiles(self, arrangement: Arrangement, entries: dict[Series, list[Entry]]) -> Iterator[Tile]:
        shows_files = (
            sum(len(one.tensors) for one in arrangement.leading if isinstance(one, TensorSeries) and one.path) > 1
        )
        for cell in arrangement.cells:
            entry, subject = cell.entry, cell.entry.subject
            file_name = subject.frames.tensor.name if shows_files else None
            caption = "" if cell.place is None else self.captions.of(entry, cell.place, file_name)
            pictures = render.pictures(subject, entry.sample, self.tally, colormaps.figure_palette())
            for part, picture in zip(render.parts(subject, entry.sample), pictures, strict=True):
                pixels, words = picture.pixels, [caption]
                if self.captions.kind != "none":
                    words += picture.tag.split("_")
                if self.captions.kind == "auto" and subject.own_range and subject.options.cmap:
                    words.append(spell(picture.spans[0]))
                yield Tile(pixels, " ".join(filter(None, words)), subject.is_labels)

    def _add_key(self, sheet: Sheet, subjects: list[Subject], maps: list[Subject]) -> None:
        """Grey maps get a bar only where they share a measured scale, which nothing else would show."""
        grey = [subject for subject in maps if subject.is_measured and not subject.own_range and not subject.is_color]
        with_bar = grey if len(grey) > 1 and self.captions.kind != "none" else []
        sheet.bars = keys.color_bars([subject for subject in subjects if subject.options.cmap or subject in with_bar])
        composite = next((subject for subject in subjects if subject.options.composite), None)
        if composite:
            sheet.legend = keys.channel_swatches(composite, None if self.tally.labels else self.classes)
        sheet.legend += keys.class_swatches(self.tally.labels, self.classes)
        sheet.legend += sorted(
            {Swatch(box.color, box.name) for tile in sheet.tiles for box in tile.boxes}, key=lambda swatch: swatch.name
        )
        has_classes = any(subject.is_labels for subject in subjects)
        if self.classes and not (sheet.legend or has_classes):
            raise UsageError(
                "--classes names the classes of masks, and this mosaic has none. For class scores, add --argmax."
            )

    def _caption_tiles(self, sheet: Sheet) -> None:
        if (texts := self.captions.for_tiles) is not None:
            if len(texts) != len(sheet.tiles):
                raise UsageError(f"there are {len(texts)} captions for {len(sheet.tiles)} tiles.")
            sheet.tiles = [tile._replace(caption=text) for tile, text in zip(sheet.tiles, texts, strict=True)]
