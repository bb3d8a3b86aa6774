"""From an open file to upright pages, grouped into samples as `--pages` says."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted, undecodable
from imgconv.core import notation
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe


class Group(NamedTuple):
    """The pages of one sample. They are decoded as they are asked for."""

    number: int
    """The sample's page, or its time point under `--pages axes`."""
    indices: Sequence[int]
    pages: Iterable[Page]


def wanted_by(recipe: Recipe, max_pixels: int) -> Wanted:
    return Wanted(max_pixels, recipe.color == "index", recipe.orient, recipe.icc)


def read_page(file: ImageFile, index: int, wanted: Wanted, losses: dict[str, int]) -> Page:
    try:
        file.seek(index)
        check_size(file, wanted.max_pixels)
        page = file.decode(wanted)
    except Exception as error:
        raise undecodable(file.format, error) from error
    if wanted.icc and file.profile:
        from imgconv.codecs.icc import to_srgb

        page = to_srgb(page, file.profile)
    if file.orientation != 1 and wanted.orient:
        losses["rotated"] = 1
        page.pixels = upright(page.pixels, file.orientation)
        if page.full_size and file.orientation > 4:
            page.full_size = (page.full_size[1], page.full_size[0])
    if file.extra_layers:
        losses["layers"] = 1
    return page


def check_size(file: ImageFile, max_pixels: int) -> None:
    if not 0 < file.width * file.height <= max_pixels:
        size = f"{file.width}x{file.height}"
        if file.width <= 0 or file.height <= 0:
            raise ImageError(f"its header gives a size of {size}.")
        raise ImageError(f"it is {size}, past the limit of {max_pixels:,} pixels. --max-pixels raises it.")


def upright(pixels: Array, orientation: int) -> Array:
    """A view that undoes an EXIF or TIFF orientation."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def groups(file: ImageFile, recipe: Recipe, wanted: Wanted, losses: dict[str, int]) -> Iterator[Group]:
    if recipe.pages == "axes":
        yield from _along_axes(file, recipe, wanted, losses)
        return
    kept = notation.select("--page-range", recipe.page_range, file.pages, "pages", ImageError)
    if file.pages > 1 and file.named_axes:
        losses["axes"] = 1
    if recipe.pages == "first":
        if len(kept) > 1:
            losses["pages"] = 1
        kept = kept[:1]
    for indices in ([index] for index in kept) if recipe.pages in ("first", "all") else [kept]:
        yield Group(indices[0], indices, (read_page(file, index, wanted, losses) for index in indices))


def _along_axes(file: ImageFile, recipe: Recipe, wanted: Wanted, losses: dict[str, int]) -> Iterator[Group]:
    try:
        table = file.page_table()
    except Exception as error:
        raise undecodable(file.format, error) from error
    if table.size < file.pages:
        losses["series"] = 1
    planes = notation.select("--page-range", recipe.page_range, table.shape[1], "Z planes", ImageError)

    def plane(channels: Array) -> Page:
        pages = [read_page(file, int(index), wanted, losses) for index in channels]
        if len(pages) == 1:
            return pages[0]
        return pages[0].holding(np.concatenate([page.pixels for page in pages], axis=2), False)

    for time, stack in enumerate(table):
        yield Group(time, planes, map(plane, stack[list(planes)]))
