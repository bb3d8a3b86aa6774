"""What is in a folder of images."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.pages import page_groups, read_page, read_planes
from imgconv.containers.frames import Frames
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError, counted, listed
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Page
from imgconv.core.threads import ordered_map
from imgconv.diagnose.images import open_given
from imgconv.diagnose.moments import Moments, measure
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.listing import find_sources
from imgconv.sources.source import open_source
from imgconv.transform import color
from imgconv.view.reading import is_path

_MODES = {(1, False): "gray", (2, True): "gray+alpha", (3, False): "RGB", (4, True): "RGBA"}


@dataclass(repr=False)
class Survey:
    """An entry of `folders` in `imgconv inspect --json`."""

    path: str
    """What was looked at."""
    count: int = 0
    """How many images could be read."""
    formats: dict[str, int] = field(default_factory=dict)
    """How many images have each format."""
    sizes: dict[str, int] = field(default_factory=dict)
    """How many have each upright size."""
    depths: dict[str, int] = field(default_factory=dict)
    """How many have each bit depth or type."""
    modes: dict[str, int] = field(default_factory=dict)
    """How many have each kind of channels."""
    classes: dict[str, int] = field(default_factory=dict)
    """How many are in each top folder."""
    rotated: list[str] = field(default_factory=list)
    """The images whose metadata turns them."""
    multipage: list[str] = field(default_factory=list)
    """The images with several pages."""
    unreadable: list[dict[str, str]] = field(default_factory=list)
    """The `name` and `reason` of each image that cannot be read."""
    duplicates: list[list[str]] = field(default_factory=list)
    """Groups of files with the same pixels."""
    ignored: dict[str, int] = field(default_factory=dict)
    """How many files have each extension that is no image's."""
    mean: list[float] | None = None
    """With `stats`: of each channel, over every pixel, as `to-npy` with `flags` would give them."""
    std: list[float] | None = None
    """Likewise."""
    flags: list[str] | None = None
    """With `stats`: the `to-npy` arguments that standardise these images."""
    axes: dict[str, int] = field(default_factory=dict)
    """How many stacks have each set of axes, such as `T=2 Z=5 C=3`."""
    min: float | None = None
    """The least finite value stored in any page."""
    max: float | None = None
    """The greatest."""

    def __repr__(self) -> str:
        unreadable = f", {len(self.unreadable):,} unreadable" if self.unreadable else ""
        return f"Survey({self.path!r}, {counted(self.count, 'image')}{unreadable})"


class _Facts(NamedTuple):
    kinds: dict[str, str]
    """For each of a survey's counts, where this image goes."""
    rotated: bool
    pages: int
    digest: bytes
    extremes: list[float]
    moments: tuple[Recipe, Moments] | None


def survey(
    images: list[Any],
    stats: bool,
    color: str | None,
    workers: int,
    progress: Callable[[int, int | None], None] | None,
    notes: list[str],
) -> Survey:
    """`images` are paths, or else images in memory."""
    paths = [os.fspath(image) for image in images if is_path(image)]
    surveyed = Survey(", ".join(paths) or "the images")
    tally = _Tally(surveyed)
    look = partial(_look, stats=stats, color=color)
    if not paths:
        for index, image in enumerate(images):
            tally.add(*look((f"image {index}", partial(open_given, image))))
        return tally.finished(notes)
    listing = find_sources(paths, stream=True)
    surveyed.classes = dict.fromkeys(listing.subfolders(), 0)
    with closing(ArchiveReader()) as reader:
        openers = ((source.name, partial(open_source, reader.fetch(source))) for source in listing)
        for name, facts in ordered_map(look, openers, workers):
            tally.add(name, facts)
            if progress:
                progress(1, len(listing.entries) if listing.complete else None)
    if not surveyed.count and not surveyed.unreadable:
        raise listing.nothing_found(paths)
    surveyed.ignored = dict(listing.ignored)
    return tally.finished(notes)


class _Tally:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.kinds: dict[str, Counter[str]] = {}
        self.names: dict[bytes, list[str]] = {}
        self.moments: dict[tuple[Recipe, int], Moments] = {}
        self.measured: Counter[tuple[Recipe, int]] = Counter()

    def add(self, name: str, facts: _Facts | str) -> None:
        survey = self.survey
        if isinstance(facts, str):
            survey.unreadable.append({"name": name, "reason": facts})
            return
        survey.count += 1
        for count, kind in facts.kinds.items():
            self.kinds.setdefault(count, Counter())[kind] += 1
        if "/" in name:
            folder = name.partition("/")[0]
            survey.classes[folder] = survey.classes.get(folder, 0) + 1
        survey.rotated += [name] * facts.rotated
        survey.multipage += [name] * (facts.pages > 1)
        self.names.setdefault(facts.digest, []).append(name)
        extremes = [value for value in (survey.min, survey.max, *facts.extremes) if value is not None]
        survey.min, survey.max = min(extremes, default=None), max(extremes, default=None)
        if facts.moments:
            recipe, moments = facts.moments
            key = (recipe, len(moments.count))
            self.moments.setdefault(key, Moments.empty(key[1], np.dtype(np.float64))).merge(moments)
            self.measured[key] += 1

    def finished(self, notes: list[str]) -> Survey:
        survey = self.survey
        for count, kinds in self.kinds.items():
            setattr(survey, count, dict(kinds.most_common()))
        survey.classes = dict(sorted(survey.classes.items()))
        survey.duplicates = [names for names in self.names.values() if len(names) > 1]
        for (recipe, channels), images in self.measured.most_common(1):
            moments = self.moments[recipe, channels]
            survey.mean, survey.std = moments.mean.tolist(), moments.std.tolist()
            # A constant channel, such as an opaque alpha, cannot be divided by its std.
            mean, std = (",".join(map(_digits, row)) for row in (moments.mean, np.where(moments.std, moments.std, 1)))
            survey.flags = [*recipe.flags(), "--mean", mean, "--std", std]
            if images < survey.count:
                others = listed(sorted({other for _, other in self.measured if other != channels}))
                notes.append(
                    f"--stats covers the {counted(images, 'image')} of {counted(channels, 'channel')}, and leaves "
                    f"out {survey.count - images:,}{f' of {others}' if others else ' of another kind'}"
                )
        return survey


def _digits(number: float) -> str:
    return f"{number:.5f}" if abs(number) >= 0.01 else f"{number:.4g}"


def _look(image: tuple[str, Callable[[], ImageFile]], stats: bool, color: str | None) -> tuple[str, _Facts | str]:
    """An image's name and its facts, or why it cannot be read."""
    name, opened = image
    try:
        with closing(opened()) as file:
            return name, _facts(file, stats, color)
    except ImageError as error:
        return name, str(error)


def _facts(file: ImageFile, stats: bool, color: str | None) -> _Facts:
    first = read_page(file, 0, Wanted(), {})
    channels, is_rotated = first.pixels.shape[2], file.orientation != 1
    is_scaled = first.white and first.stored.kind == "u"
    kinds = {
        "formats": file.format,
        "sizes": "{}x{}".format(*first.size),
        "depths": f"{int(first.white or 0).bit_length()}-bit" if is_scaled else first.stored.name,
        "modes": file.mode or _MODES.get((channels, first.alpha)) or f"{channels} channels",
    }
    has_axes = file.named_axes and file.pages > 1
    if has_axes:
        kinds["axes"] = "T={} Z={} C={}".format(*file.page_table().shape)
    digest, extremes = hashlib.sha256(f"{first.pixels.shape}{file.pages}".encode()), []
    for index in range(file.pages):
        pixels = np.ascontiguousarray((read_page(file, index, Wanted(), {}) if index else first).pixels)
        digest.update(pixels.data)
        finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
        extremes += [finite.min().item(), finite.max().item()] if finite.size else []
    moments = _moments(file, first, has_axes, color) if stats else None
    return _Facts(kinds, is_rotated, file.pages, digest.digest(), extremes, moments)


def _moments(file: ImageFile, first: Page, has_axes: bool, color: str | None) -> tuple[Recipe, Moments] | None:
    """With the recipe that they are for: RGB where that loses no channel but alpha, and otherwise all channels."""
    if has_axes and file.page_table().shape[2] > 1:
        recipe = Recipe(pages="axes")
        planes = [plane for group in page_groups(file, recipe, {}) for plane in group.planes]
        pages: Iterator[Page] = read_planes(file, tuple(planes), Wanted(native=True), {})
    else:
        is_picture = (first.pixels.shape[2], first.alpha) in _MODES
        recipe = Recipe(color=color or ("rgb" if is_picture else "native"))
        pages = iter([read_page(file, 0, Wanted(native=True), {}) if color == "native" else first])
    try:
        total, *others = (_page_moments(page, recipe) for page in pages)
    except ImageError:  # it has no such colours, which does not make it unreadable
        return None
    for moments in others:
        total.merge(moments)
    return recipe, total


def _page_moments(page: Page, recipe: Recipe) -> Moments:
    pixels = color.arrange(color.reduce(page, recipe, {}), recipe.color)
    height, width, channels = pixels.shape
    moments = measure(Frames(Tensor.of(pixels), "hwc", 1, ImageShape(channels, 1, height, width))).moments
    white = 1.0 if recipe.color == "index" else page.white or 1.0
    moments.mean /= white
    moments.squares /= white * white
    return moments
