"""From an open file to upright pages, grouped into samples as `--pages` says."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted, Window, undecodable
from imgconv.core import notation
from imgconv.core.errors import ImageError
from imgconv.core.page import Array, Page
from imgconv.recipe import Recipe


class Group(NamedTuple):
    """The pages of one sample. They are decoded as they are asked for."""

    number: int
    """The sample's page, or its time point under `--pages axes`."""
    indices: Sequence[int]
    read: Callable[[Window | None], Iterator[Page]]
    """Gives the pages, or one window of each, as often as it is called."""

    @property
    def pages(self) -> Iterator[Page]:
        return self.read(None)


def wanted_by(recipe: Recipe, max_pixels: int) -> Wanted:
    return Wanted(max_pixels, recipe.color == "index", recipe.orient, recipe.icc, native=recipe.color == "native")


def page_size(file: ImageFile, index: int, wanted: Wanted) -> tuple[int, int]:
    """The width and height that `read_page` would give. The page becomes the file's current one."""
    try:
        file.seek(index)
        file.seek_level(wanted.level)
    except Exception as error:
        raise undecodable(file.format, error) from error
    return (file.height, file.width) if wanted.orient and file.orientation > 4 else (file.width, file.height)


def read_page(
    file: ImageFile, index: int, wanted: Wanted, losses: dict[str, int], window: Window | None = None
) -> Page:
    """A page, upright, or a window of it. A file that is not `windowed` is decoded whole for each call."""
    size = page_size(file, index, wanted)
    if window and (window[0] + window[2] > size[0] or window[1] + window[3] > size[1]):
        raise ImageError("it is {}x{}, so --region {},{},{},{} reaches outside it.".format(*size, *window))
    if window and file.windowed:
        turn = file.orientation if wanted.orient else 1
        wanted, window = wanted._replace(window=_as_stored(window, size, turn)), None
    check_size(file, wanted.max_pixels, wanted.window)
    try:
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
    for loss in file.losses:
        losses[loss] = 1
    if window:
        left, top, width, height = window
        return page.holding(page.pixels[top : top + height, left : left + width], page.alpha)
    return page


def check_size(file: ImageFile, max_pixels: int, window: Window | None = None) -> None:
    if file.width <= 0 or file.height <= 0:
        raise ImageError(f"its header gives a size of {file.width}x{file.height}.")
    width, height = window[2:] if window else (file.width, file.height)
    if width * height > max_pixels:
        subject = "the part to read is" if window else "it is"
        parts = ", and --region or --patch reads a part at a time" if file.windowed and not window else ""
        raise ImageError(
            f"{subject} {width}x{height}, past the limit of {max_pixels:,} pixels. --max-pixels raises it{parts}."
        )


def _as_stored(window: Window, size: tuple[int, int], orientation: int) -> Window:
    """Where a window of the upright page lies in the stored one: the steps of `upright`, backwards."""
    left, top, width, height = window
    if orientation in (3, 4, 7, 8):
        top = size[1] - top - height
    if orientation in (2, 3, 6, 7):
        left = size[0] - left - width
    return (top, left, height, width) if orientation > 4 else (left, top, width, height)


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

    def read(indices: Sequence[int], window: Window | None) -> Iterator[Page]:
        return (read_page(file, index, wanted, losses, window) for index in indices)

    for indices in ([index] for index in kept) if recipe.pages in ("first", "all") else [kept]:
        yield Group(indices[0], indices, partial(read, indices))


def _along_axes(file: ImageFile, recipe: Recipe, wanted: Wanted, losses: dict[str, int]) -> Iterator[Group]:
    try:
        table = file.page_table()
    except Exception as error:
        raise undecodable(file.format, error) from error
    if table.size < file.pages:
        losses["series"] = 1
    planes = notation.select("--page-range", recipe.page_range, table.shape[1], "Z planes", ImageError)

    def read(stack: Array, window: Window | None) -> Iterator[Page]:
        for channels in stack:
            first, *others = (read_page(file, int(index), wanted, losses, window) for index in channels)
            if others:
                first = first.holding(np.concatenate([page.pixels for page in (first, *others)], axis=2), False)
            yield first

    for time, stack in enumerate(table):
        yield Group(time, planes, partial(read, stack[list(planes)]))
