"""`--masks`: an image of class indices for each image, paired by name and given the same geometry."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np

from imgconv.codecs.pages import Planes, wanted_by
from imgconv.codecs.suffixes import pairing_stem, without_suffix
from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, UsageError
from imgconv.core.page import Array
from imgconv.core.remote import is_url
from imgconv.core.text import PathLike
from imgconv.fields.field import Field, Placed
from imgconv.sources.cutter import Cutter
from imgconv.sources.find import find_sources
from imgconv.sources.listing import Listing
from imgconv.sources.source import Source
from imgconv.transform.geometry import Window
from imgconv.transform.masks import MASK_PADDING
from imgconv.transform.sample import Transform


def create(
    listing: Listing, masks: PathLike | None = None, mask_suffix: str = "", mask_pad_value: int | str = MASK_PADDING
) -> list[Field]:
    """With a suffix and no folder, the masks lie among the images."""
    pad_value = notation.integer("--mask-pad-value", mask_pad_value, least=-(2**31))
    if masks is None:
        if not mask_suffix:
            raise UsageError("an empty --mask-suffix needs --masks DIR.")
        return [Masks(listing, "", mask_suffix, pad_value)]
    if not (os.path.isdir(masks) or is_url(masks)):
        raise ImgconvError(f"--masks {masks}: no such folder.")
    found = find_sources([os.fspath(masks)])
    return [Masks(found, os.path.basename(os.path.abspath(found.base)) + "/", mask_suffix, pad_value)]


class _Index(NamedTuple):
    listing: Listing
    by_stem: dict[str, list[Source]]
    by_pairing_stem: dict[str, list[Source]]
    paths: set[str]


class _Loaded(NamedTuple):
    source: Source
    cutter: Cutter


class Masks(Field):
    follows = True
    arrays = ("masks",)
    sentences: ClassVar = {
        "masks": ("mask", "took {} with no orientation tag to be upright already, unlike the image ({})"),
        "mask_padding": ("mask", "padded {} with an index that is also inside ({}); --mask-pad-value N sets another"),
        "mask_jpeg": ("mask", "read {} from JPEG ({}), whose blur makes up classes at every edge; save masks as PNG"),
    }
    index: _Index

    def __init__(self, listing: Listing, folder: str, suffix: str, pad_value: int) -> None:
        """`folder` is only for reasons, which a manifest may keep, so it is not a whole path."""
        self.folder, self.suffix, self.pad_value = folder, suffix, pad_value
        self.index = _Index(listing, {}, {}, set())
        for mask in listing:
            stems = without_suffix(mask.name), pairing_stem(mask.name)
            for stem, table in zip(stems, (self.index.by_stem, self.index.by_pairing_stem), strict=True):
                if stem.lower().endswith(suffix.lower()):
                    table.setdefault(_plain(stem[: len(stem) - len(suffix)]), []).append(mask)
                    self.index.paths.update([os.path.abspath(mask.path)] if suffix else [])

    def owns(self, source: Source) -> bool:
        return bool(self.index.paths) and os.path.abspath(source.path) in self.index.paths

    def pair(self, source: Source) -> Source:
        found = self.index.by_stem.get(_plain(without_suffix(source.name)))
        found = found or self.index.by_pairing_stem.get(_plain(pairing_stem(source.name)))
        if not found:
            raise ImageError(
                f"it has no mask {self.folder}{pairing_stem(source.name)}{self.suffix}.*{self._hint(source)}"
            )
        if len(found) > 1:
            raise ImageError(f"it has two masks, {found[0].name} and {found[1].name}.")
        return found[0]

    def _hint(self, source: Source) -> str:
        stem = _plain(pairing_stem(source.name))
        if not self.suffix and not getattr(self, "_hinted", False):  # one search of every name is enough
            self._hinted = True
            for other in self.index.by_pairing_stem:
                if other.startswith(stem) and other[len(stem) : len(stem) + 1] in ("_", "-", "."):
                    return f" If it is {other}, add --mask-suffix={other[len(stem) :]}"
        return ""

    def describe(self) -> Any:
        return self.pad_value

    @contextmanager
    def load(self, annotation: Source, transform: Transform) -> Iterator[_Loaded]:
        wanted = wanted_by(transform.recipe, transform.max_pixels)._replace(indices=True, icc=False)
        with _naming(annotation):
            file = annotation.open()
        with closing(file), closing(Cutter(file, annotation.open, wanted)) as cutter:
            yield _Loaded(annotation, cutter)

    def follow(self, loaded: _Loaded, placed: Placed) -> dict[str, Array]:
        source, cutter = loaded
        with _naming(source):
            planes = _planes(cutter, placed)
            for (page,) in planes:
                _check_size(cutter.size(page), placed)
            pages = cutter.pages(planes, placed.cut, {})
            window = placed.cut and Window(placed.cut.window, placed.cut.size)
            masks = [placed.transform.mask(page, self.pad_value, window) for page in pages]
        image = placed.origin.image
        is_padded = placed.origin.visible != (0, 0, image.width, image.height)
        if is_padded and any((page.pixels == self.pad_value).any() for page in pages):
            placed.losses["mask_padding"] = 1
        if cutter.file.format == "JPEG":
            placed.losses["mask_jpeg"] = 1
        if placed.transform.recipe.orient and cutter.file.orientation == 1 != placed.file.orientation:
            placed.losses["masks"] = 1
        is_volume = cutter.file.pages > 1 and placed.transform.recipe.pages in ("depth", "axes")
        return {"masks": np.stack(masks) if is_volume else masks[0]}

    def files(self) -> Iterable[str]:
        return self.index.listing.files()

    def folders(self) -> Iterable[str]:
        return self.index.listing.folders


def _plain(stem: str) -> str:
    return unicodedata.normalize("NFC", stem)


@contextmanager
def _naming(mask: Source) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"its mask {mask.path}: {error}") from error


def _planes(mask: Cutter, placed: Placed) -> Planes:
    """The mask's pages for one sample: its only one, or one for each of the sample's planes."""
    count, mode = mask.file.pages, placed.transform.recipe.pages
    if count == 1:
        return ((0,),)
    if mode == "axes":  # a page for each Z plane, or for each of every time point
        times, depth, _ = placed.file.page_table().shape
        if count in (depth, times * depth):
            return tuple(((placed.page * depth + plane) % count,) for plane in placed.planes)
    elif count == placed.file.pages and mode != "channels":
        return tuple((page,) for page in placed.planes)
    raise ImageError(f"it has {count} pages, which do not pair with the image's.")


def _check_size(size: tuple[int, int], placed: Placed) -> None:
    wanted = placed.origin.size
    if size != wanted:
        advice = ""
        if size[::-1] == wanted and placed.file.orientation > 4:
            turned = placed.transform.recipe.orient
            advice = " It fits the image as stored: add --no-orient." if turned else " Drop --no-orient."
        raise ImageError("it is {}x{}, but the image is {}x{}.{}".format(*size, *wanted, advice))
