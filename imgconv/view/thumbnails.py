"""Images as the rows of a mosaic. Files are reduced as they are read."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from imgconv.codecs.base import Wanted
from imgconv.codecs.pages import page_groups, read_planes
from imgconv.containers.manifest import Manifest
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError, ImgconvError, counted, listed
from imgconv.core.page import Page
from imgconv.core.threads import ordered_map, worker_count
from imgconv.recipe import Recipe
from imgconv.sources.fetcher import Fetcher
from imgconv.sources.find import find_sources
from imgconv.sources.source import Source
from imgconv.transform.levels import without_nodata
from imgconv.transform.sample import Transform
from imgconv.view.options import ViewOptions
from imgconv.view.reading import Reading
from imgconv.view.series import Entry, Series
from imgconv.view.style import Style
from imgconv.view.subject import Subject, describe

_LARGEST = 256
_MOST_WORKERS = 4


class ImageSeries(Series):
    """Image files, folders, archives and globs."""

    noun = "images"

    def __init__(self, paths: list[str], reading: Reading, style: Style, jobs: int | None) -> None:
        self.path = paths[0] if len(paths) == 1 else None
        self.view, self.own_flags = reading.view, reading.own_flags
        self._listing = find_sources(paths)
        self._sources = list(self._listing)
        if not self._sources:
            raise self._listing.nothing_found(paths)
        self.notes = self._listing.notes()
        self._style, self._jobs = style, min(worker_count(jobs), _MOST_WORKERS)

    @property
    def count(self) -> int:
        return len(self._sources)

    @property
    def names(self) -> Sequence[str]:
        return [source.name for source in self._sources]

    def files(self) -> Iterator[str]:
        return self._listing.files()

    def specimen(self) -> Tensor:
        """The first readable one, with a palette's indices and unmixed values, so that a mask can be told."""
        problem = ""
        for row in range(self.count):
            ((read, _),) = self._read([row], _LARGEST, indices=True)
            if isinstance(read, Tensor):
                return read
            problem = problem or read
        raise ImgconvError(problem)

    def entries(self, rows: Sequence[int], room: int | None = None) -> list[Entry]:
        style, indices = self._style, self.view.cmap == "labels" or self.view.color == "index"
        is_exact = style.fit == "crop" or (style.zoom and not style.tile)
        shorter = None if is_exact else max(style.tile or (_LARGEST if len(rows) > 4 else 2 * _LARGEST,))
        entries, failed, paged = [], [], 0
        for row, (read, has_more_pages) in zip(rows, self._read(rows[:room], shorter, indices), strict=False):
            if isinstance(read, str):
                failed.append(read)
                continue
            name = self._sources[row].name
            folder = name.partition("/")[0] if "/" in name else None
            entries.append(Entry(_subject(read, self.view), 0, row, name, folder))
            paged += has_more_pages
        self.total = len(rows) - len(failed) + sum(entry.subject.per_sample - 1 for entry in entries)
        if not self.total:
            raise ImgconvError(failed[0])
        if failed:
            names = listed(["{} ({})".format(*problem.rstrip(".").split(": ", 1)) for problem in failed], 20)
            self.notes.append(f"left out {counted(len(failed), 'unreadable file')}: {names}")
        if paged:
            self.notes.append(
                f"drew only the first page of {counted(paged, 'file')}; "
                "--project max folds a stack, and to-npy --pages all reads each page"
            )
        return entries

    def _read(self, rows: Sequence[int], shorter: int | None, indices: bool) -> Iterator[tuple[Tensor | str, bool]]:
        """For each row its tensor, or what is wrong with it, and whether pages were left out."""

        def read(source: Source) -> tuple[Tensor | str, bool]:
            try:
                return _thumbnail(source, shorter, indices, stacks=self.view.project is not None)
            except ImageError as error:
                return f"{source.path}: {error}", False

        sources = [self._sources[row] for row in rows]
        with Fetcher(sources) as fetcher:
            yield from ordered_map(read, fetcher.attach(sources), self._jobs)


class PageSeries(Series):
    """Images that a caller holds in memory."""

    noun = "images"
    names = None

    def __init__(self, pages: list[Page], reading: Reading) -> None:
        self.view, self.notes = reading.view, []
        self._tensors = [_described([page], "the image", "the image") for page in pages]

    @property
    def count(self) -> int:
        return len(self._tensors)

    def files(self) -> Iterator[str]:
        return iter(())

    def specimen(self) -> Tensor:
        return self._tensors[0]

    def entries(self, rows: Sequence[int], room: int | None = None) -> list[Entry]:
        entries = [Entry(_subject(self._tensors[row], self.view), 0, row) for row in rows]
        self.total = sum(entry.subject.per_sample for entry in entries)
        return entries[:room]


def _thumbnail(source: Source, shorter: int | None, indices: bool, stacks: bool) -> tuple[Tensor, bool]:
    with closing(source.open()) as file:
        paging = Recipe(pages="first" if not stacks else "axes" if file.named_axes else "depth", color="native")
        draft = (2 * shorter, 2 * shorter) if shorter else None
        wanted = Wanted(indices=indices, draft=draft, every_channel=not indices)
        pages = read_planes(file, next(page_groups(file, paging, {})).planes, wanted, {})
        planes = [_reduced(_with_gaps(page, indices), shorter, indices) for page in pages]
        if len({plane.pixels.shape for plane in planes}) > 1:
            raise ImageError("its pages differ in size, so they cannot be projected.")
        return _described(planes, source.path, source.name), file.pages > 1 and not stacks


def _with_gaps(page: Page, indices: bool) -> Page:
    """A GeoTIFF's no-data value would set the range. In 8 bits it is black or white, and also a real shade."""
    if indices or page.stored.itemsize == 1:
        return page
    return without_nodata(page, math.nan)


def _reduced(page: Page, shorter: int | None, indices: bool) -> Page:
    is_grey_with_alpha = page.alpha and page.pixels.shape[2] == 2 and page.white
    recipe = Recipe(
        color="rgba" if is_grey_with_alpha else "native",
        shorter=shorter if shorter and min(page.size) > shorter else None,
        filter="nearest" if indices and page.pixels.shape[2] == 1 else "box",
        dtype="native",
        layout="hwc",
    )
    return page.holding(Transform(recipe).sample([page], {})[0], page.alpha)


def _described(planes: list[Page], origin: str, name: str) -> Tensor:
    """An image has no axes or colour order to guess, and no range either if its type has a white."""
    first, pixels = planes[0], np.stack([plane.pixels for plane in planes])
    depth, height, width, channels = pixels.shape
    manifest = Manifest(
        Recipe(color="native", dtype="native"),
        layout="ndhwc",
        image_shape=[channels, depth, height, width],
        names=[name],
        whites=[first.white if first.stored.kind == "u" else None],
        alpha=first.alpha,
    )
    return replace(Tensor.of(pixels[None], origin), manifest=manifest)


def _subject(tensor: Tensor, view: ViewOptions) -> Subject:
    is_color = tensor.shape[-1] in (3, 4)
    color = view.color if is_color or view.color in ("gray", "index") else None
    view = replace(view, layout=None, shape=None, color=color)
    if is_color and view.cmap == "labels":  # a photo among masks stays a photo
        view = replace(view, cmap=None)
    return describe(tensor, view)
