"""Collecting the tiles of a mosaic, with their captions, their key and what there is to say about them."""

from collections.abc import Iterator
from itertools import islice

from imgconv.view.mosaic import ColorBar, Sheet, Style, Tile
from imgconv.view.thumbnails import Thumbnails
from imgconv.view.viewer import Tally, Viewer, merged_notes


class Gathered:
    def __init__(self, style: Style, room: int) -> None:
        self.style, self.room = style, room
        self.sheet = Sheet([])
        self.total = 0
        """How many tiles there would be with no limit."""
        self.notes: list[str] = []
        self.inputs: list[str] = []
        self._viewers: list[Viewer] = []
        self._tally = Tally()

    @property
    def free(self) -> int:
        return max(0, self.room - len(self.sheet.tiles))

    def add_tensors(self, viewers: list[Viewer], named: bool) -> None:
        """With `named`, a sample that has no name takes its file's."""
        self._viewers += viewers
        for viewer in viewers:
            self.total += len(viewer.selected) * viewer.per_sample
            tiles = (
                tile
                for sample in viewer.samples
                for tile in self._tiles(viewer, sample, self._caption(viewer, sample, named))
            )
            self.sheet.tiles += islice(tiles, self.free)

    def add_files(self, thumbnails: Thumbnails) -> None:
        for caption, viewer in thumbnails:
            self._viewers.append(viewer)
            self.total += viewer.per_sample - 1
            self.sheet.tiles += islice(self._tiles(viewer, 0, caption), self.free)
        self.total += thumbnails.total
        self.notes += thumbnails.notes
        self.inputs += thumbnails.listing.files()

    def add_side_by_side(self, viewers: list[Viewer], most: int, names: list[str]) -> None:
        """One row per sample. `--cols` or `--rows` may put several such groups in a row."""
        style = self.style
        self._viewers += viewers
        width, count = sum(viewer.per_sample for viewer in viewers), len(viewers[0].selected)
        groups = max(1, (style.cols or 0) // width) if style.cols or not style.rows else -(-count // style.rows)
        for row in range(min(count, max(1, most // width), groups * style.rows if style.rows else count)):
            for viewer in viewers:
                caption = self._caption(viewer, viewer.selected[row], False) if viewer is viewers[0] else ""
                self.sheet.tiles += self._tiles(viewer, viewer.selected[row], caption)
        self.total, self.sheet.cols = count * width, groups * width
        if style.captions != "none" and len(names) == len(viewers):
            headings = [
                name.removesuffix(".npy")
                for name, viewer in zip(names, viewers, strict=True)
                for _ in range(viewer.per_sample)
            ]
            self.sheet.headings = (headings * groups)[: len(self.sheet.tiles)]

    def finish(self, way_to_more: str) -> None:
        self.inputs += [viewer.frames.tensor.origin for viewer in self._viewers]
        self.notes += [*merged_notes(self._viewers), *self._tally.notes()]
        self.sheet.bars, self.sheet.legend = _bars(self._viewers), sorted(self._tally.labels)
        if len(self.sheet.tiles) < self.total:
            self.notes.append(f"drew the first {len(self.sheet.tiles):,} of {self.total:,} tiles; {way_to_more}")

    def _caption(self, viewer: Viewer, sample: int, named: bool) -> str:
        kind, name, label = self.style.captions, viewer.name(sample), viewer.label(sample)
        if name:
            name += viewer.page_tag(sample).replace("_", " ")
        elif named:
            name = viewer.frames.tensor.name + (f" {sample}" if viewer.frames.count > 1 else "")
        index = "" if viewer.frames.count == 1 and viewer.per_sample > 1 else str(sample)
        if kind == "auto":
            return label or name or (index if viewer.per_sample > 1 else "")
        wanted = {"none": "", "index": index, "name": name, "label": label}[kind]
        note = f"{viewer.frames.tensor.origin} has no {kind}s in a manifest, so its captions are indices"
        if wanted is None and note not in viewer.notes:
            viewer.notes.append(note)
        return index if wanted is None else wanted

    def _tiles(self, viewer: Viewer, sample: int, caption: str) -> Iterator[Tile]:
        for picture in viewer.pictures(sample, self._tally):
            tag = "" if self.style.captions == "none" else picture.tag.replace("_", " ")
            yield Tile(picture.colors(), f"{caption}{tag}".strip(), viewer.is_labels)


def _bars(viewers: list[Viewer]) -> list[ColorBar]:
    bars = []
    for viewer in viewers:
        cmap, (low, high) = viewer.options.cmap, viewer.span(viewer.samples[0])
        if cmap and not viewer.is_labels:
            ends = {"max": ("0", "", "max"), "centred": ("-max", "0", "max")}.get(str(viewer.rule), ("min", "", "max"))
            numbers = (
                f"{value + 0:.3g}" if abs(value) < 100 or abs(value) >= 1e6 else f"{value:.0f}"
                for value in (low, low / 2 + high / 2, high)
            )
            bars.append(ColorBar(cmap, *(ends if viewer.rule else numbers)))
    distinct = list(dict.fromkeys(bars))
    return distinct if len(distinct) <= 3 else [ColorBar(distinct[0].cmap, "min", "", "max")]
