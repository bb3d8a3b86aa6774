"""What is in a folder of images."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from imgconv.core import remote
from imgconv.core.errors import counted, listed
from imgconv.core.threads import ordered_map
from imgconv.diagnose.image_facts import Facts, look_at
from imgconv.diagnose.moments import Moments
from imgconv.recipe import Recipe
from imgconv.sources.fetcher import Fetcher
from imgconv.sources.find import find_sources
from imgconv.sources.listing import Listing, NeedsListing
from imgconv.sources.objects import source_of
from imgconv.sources.options import SourceOptions
from imgconv.sources.source import Source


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


class Surveyor(NamedTuple):
    stats: bool
    color: str | None
    workers: int
    progress: Callable[[int, int | None], None] | None

    def of_paths(self, paths: list[str], notes: list[str]) -> Survey:
        try:
            return self._of_listing(find_sources(paths, SourceOptions(stream=True)), paths, notes)
        except NeedsListing:
            return self._of_listing(find_sources(paths), paths, notes)

    def of_images(self, images: list[Any], notes: list[str]) -> Survey:
        """Of images in memory."""
        sources = (source_of(image, f"image {index}") for index, image in enumerate(images))
        return self._filled(Survey("the images"), sources, len(images), notes)

    def _of_listing(self, listing: Listing, paths: list[str], notes: list[str]) -> Survey:
        survey = Survey(", ".join(map(remote.shown, paths)), classes=dict.fromkeys(listing.subfolders(), 0))
        with Fetcher(listing if listing.complete else ()) as fetcher:
            self._filled(survey, fetcher.attach(listing), len(listing.entries) if listing.complete else None, notes)
        if not survey.count and not survey.unreadable:
            raise listing.nothing_found(paths)
        survey.ignored = dict(listing.ignored)
        notes += listing.remarks
        return survey

    def _filled(self, survey: Survey, sources: Iterable[Source], total: int | None, notes: list[str]) -> Survey:
        tally = _Tally(survey)
        for name, facts in ordered_map(partial(look_at, stats=self.stats, color=self.color), sources, self.workers):
            tally.add(name, facts)
            if self.progress:
                self.progress(1, total)
        return tally.finished(notes)


class _Tally:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.kinds: dict[str, Counter[str]] = {}
        self.names: dict[bytes, list[str]] = {}
        self.moments: dict[tuple[Recipe, int], Moments] = {}
        self.measured: Counter[tuple[Recipe, int]] = Counter()

    def add(self, name: str, facts: Facts | str) -> None:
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
