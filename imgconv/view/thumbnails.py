"""Image files, reduced as they are read, for the tiles of a mosaic."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from imgconv.codecs.base import Wanted
from imgconv.codecs.pages import read_page
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, counted, listed
from imgconv.core.page import Page
from imgconv.core.threads import ordered_map, worker_count
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.listing import find_sources
from imgconv.sources.source import Source, open_source
from imgconv.transform.sample import Transform
from imgconv.view.mosaic import Style
from imgconv.view.options import ViewOptions
from imgconv.view.viewer import Viewer

_LARGEST = 256
_MOST_WORKERS = 4


class Thumbnail(NamedTuple):
    caption: str
    viewer: Viewer


class Thumbnails:
    """Iterating gives up to `room` of them. After that `total`, `notes` and `files` are complete."""

    def __init__(self, paths: list[str], view: ViewOptions, style: Style, room: int, jobs: int | None) -> None:
        self.listing = find_sources(paths)
        self.sources = list(self.listing)
        if not self.sources:
            raise self.listing.nothing_found(paths)
        self.view, self.style, self.room, self.jobs = view, style, room, jobs
        self.chosen = notation.select("--select", view.select, len(self.sources), "images")
        self.total = len(self.chosen)
        self.notes = self.listing.ignored_note()
        exact = style.fit == "crop" or (style.zoom and not style.tile)
        self.shorter = None if exact else max(style.tile or (_LARGEST if self.total > 4 else 2 * _LARGEST,))

    def __iter__(self) -> Iterator[Thumbnail]:
        failed, paged = [], 0
        with closing(ArchiveReader()) as reader:
            entries = ((index, reader.fetch(self.sources[index])) for index in self.chosen[: self.room])
            for index, result in ordered_map(self._read, entries, min(worker_count(self.jobs), _MOST_WORKERS)):
                name, path = self.sources[index].name, self.sources[index].path
                if isinstance(result, str):
                    failed.append((path, result))
                    continue
                folder = name.partition("/")[0] if "/" in name else ""
                caption = {"none": "", "index": str(index), "label": folder}.get(self.style.captions, name)
                paged += result[1] > 1
                yield Thumbnail(caption, image_viewer(result[0], path, self.view))
        self.total -= len(failed)
        if not self.total:
            raise ImgconvError(": ".join(failed[0]))
        if failed:
            names = listed([f"{path} ({why.rstrip('.')})" for path, why in failed], 20)
            self.notes.append(f"left out {counted(len(failed), 'unreadable file')}: {names}")
        if paged:
            self.notes.append(f"drew only the first page of {counted(paged, 'file')}; to-npy --pages all reads more")

    def _read(self, entry: tuple[int, Source]) -> tuple[int, tuple[Page, int] | str]:
        index, source = entry
        shorter, indices = self.shorter, self.view.cmap == "labels" or self.view.color == "index"
        try:
            with closing(open_source(source)) as file:
                wanted = Wanted(indices=indices, draft=(2 * shorter, 2 * shorter) if shorter else None)
                page = read_page(file, 0, wanted, {})
            colors = page.pixels.shape[2] - page.alpha
            recipe = Recipe(
                color="rgba" if page.alpha and colors == 1 and page.white else "native",
                shorter=shorter if shorter and min(page.size) > shorter else None,
                filter="nearest" if indices else "box",
                dtype="native",
                layout="hwc",
            )
            return index, (page.holding(Transform(recipe).sample([page], {})[0], page.alpha), file.pages)
        except ImageError as error:
            return index, str(error)


def image_viewer(page: Page, origin: str, view: ViewOptions) -> Viewer:
    """An image has no axes or colour order to guess, and no range either if its type has a white."""
    channels = page.pixels.shape[2]
    has_white = page.white is not None and page.stored.kind == "u"
    if (
        has_white
        and view.range == "auto"
        and view.cmap in (None, "gray")
        and not (view.argmax or view.color == "index")
    ):
        view = replace(view, range=(0, page.white or 1))
    color = view.color if channels in (3, 4) or view.color in ("gray", "index") else None
    view = replace(view, layout="hwc", shape=None, select=None, color=color or ("native" if channels > 1 else None))
    if channels in (3, 4) and view.cmap == "labels":  # a photo among masks stays a photo
        view = replace(view, cmap=None, range=(0, page.white or 1))
    return Viewer(Tensor.of(page.pixels, origin), view)
