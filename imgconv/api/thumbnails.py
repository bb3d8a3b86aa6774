"""Image files as the tiles of a mosaic."""

from contextlib import closing

from imgconv import notation
from imgconv.choices import MAX_PIXELS
from imgconv.errors import ImageError, ImgconvError, counted, listed
from imgconv.losses import Losses
from imgconv.page import Page
from imgconv.pipeline.threads import ordered_map, worker_count
from imgconv.read.archives import ArchiveReader
from imgconv.read.formats.base import Wanted
from imgconv.read.images import open_image
from imgconv.read.listing import find_sources
from imgconv.read.pages import read_page
from imgconv.read.source import Source
from imgconv.recipe import Recipe
from imgconv.transform.sample import Transform
from imgconv.view.levels import span_from_data
from imgconv.view.mosaic import Style, Tile

_LARGEST = 256
_MOST_WORKERS = 4


def image_tiles(
    paths: list[str],
    select: str | None,
    style: Style,
    room: int,
    jobs: int | None,
    notes: list[str],
    inputs: list[str],
) -> tuple[list[Tile], int]:
    """Up to `room` tiles, and how many images there are. Adds to `notes` and to the files read, `inputs`."""
    listing = find_sources(paths)
    sources = list(listing)
    if not sources:
        raise listing.nothing_found(paths)
    chosen = notation.select("--select", select, len(sources), "images")
    exact = style.fit == "crop" or (style.zoom and not style.tile)
    # Each is reduced as it is read, so that a folder of large photos is never in memory at once.
    shorter = None if exact else max(style.tile or (_LARGEST if len(chosen) > 4 else 2 * _LARGEST,))

    def tile(entry: tuple[int, Source]) -> tuple[Source, Tile | str, dict[str, int]]:
        index, source = entry
        losses: dict[str, int] = {}
        folder = source.name.partition("/")[0] if "/" in source.name else ""
        caption = {"none": "", "index": str(index), "label": folder}.get(style.captions, source.name)
        try:
            return source, Tile(_pixels(source, shorter, losses).pixels, caption), losses
        except ImageError as error:
            return source, str(error), {}

    tiles, failed, losses = [], [], Losses()
    with closing(ArchiveReader()) as reader:
        entries = ((index, reader.fetch(sources[index])) for index in chosen[:room])
        for source, result, found in ordered_map(tile, entries, min(worker_count(jobs), _MOST_WORKERS)):
            losses.add(found, source.name)
            if isinstance(result, str):
                failed.append((source.path, result))
            else:
                tiles.append(result)
    if failed and not tiles:
        raise ImgconvError(": ".join(failed[0]))
    if failed:
        names = listed([f"{path} ({why.rstrip('.')})" for path, why in failed], 20)
        notes.append(f"left out {counted(len(failed), 'unreadable file')}: {names}")
    if paged := losses.counts.get("pages"):
        notes.append(
            f"drew only the first page of {counted(paged, 'file')}; `imgconv to-npy --pages all` reads them all"
        )
    notes += listing.ignored_note()
    inputs += listing.files()
    return tiles, len(chosen) - len(failed)


def _pixels(source: Source, shorter: int | None, losses: dict[str, int]) -> Page:
    if source.problem:
        raise ImageError(source.problem)
    with closing(open_image(source.path if source.data is None else source.data)) as file:
        page = read_page(file, 0, Wanted(draft=(2 * shorter,) * 2 if shorter else None), losses)
        losses["pages"] = int(file.pages > 1)
    colors = page.pixels.shape[2] - page.alpha
    recipe = Recipe(
        color="rgba" if page.alpha else "rgb",
        channels=None if colors in (1, 3) else "0" if colors == 2 else "0:3",
        shorter=shorter if shorter and min(page.size) > shorter else None,
        filter="lanczos",
        input_range=None if page.white else span_from_data("minmax", [page.pixels], page.pixels.size),
        dtype="uint8",
        layout="hwc",
    )
    return Page.of(Transform(recipe, MAX_PIXELS).sample([page], {})[0])
