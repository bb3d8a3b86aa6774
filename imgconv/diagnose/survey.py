"""What is in a folder of images."""

import hashlib
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from imgconv.codecs.base import Wanted
from imgconv.codecs.pages import read_page
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Page
from imgconv.core.threads import ordered_map, worker_count
from imgconv.diagnose.moments import Moments, measure
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.listing import find_sources
from imgconv.sources.source import Source, open_source
from imgconv.transform import color
from imgconv.view.axes import Frames

_MOST_WORKERS = 8


@dataclass
class Survey:
    """An entry of `folders` in `imgconv inspect --json`."""

    path: str
    count: int = 0
    formats: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    depths: dict[str, int] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)
    rotated: list[str] = field(default_factory=list)
    multipage: list[str] = field(default_factory=list)
    unreadable: list[dict[str, str]] = field(default_factory=list)
    duplicates: list[list[str]] = field(default_factory=list)
    """Groups of files with the same pixels."""
    ignored: dict[str, int] = field(default_factory=dict)
    mean: list[float] | None = None
    std: list[float] | None = None
    """With `--stats`: over every pixel of the upright RGB images in 0..1, as `to-npy` gives them."""


class _Facts(NamedTuple):
    kinds: tuple[str, str, str, str]
    rotated: bool
    pages: int
    digest: bytes
    moments: Moments | None


def survey(
    paths: list[str], stats: bool, jobs: int | None, progress: Callable[[int, int | None], None] | None
) -> Survey:
    listing = find_sources(paths, stream=True)
    found = Survey(", ".join(paths))
    counters: list[Counter[str]] = [Counter() for _ in range(4)]
    classes = Counter(dict.fromkeys(listing.subfolders(), 0))
    by_digest: dict[bytes, list[str]] = {}
    total = Moments.empty(3, np.dtype(np.float64))

    def look(source: Source) -> tuple[str, _Facts | str]:
        try:
            return source.name, _facts(source, stats)
        except ImageError as error:
            return source.name, str(error)

    with closing(ArchiveReader()) as reader:
        for name, facts in ordered_map(look, map(reader.fetch, listing), min(worker_count(jobs), _MOST_WORKERS)):
            if progress:
                progress(1, len(listing.entries) if listing.complete else None)
            if isinstance(facts, str):
                found.unreadable.append({"name": name, "reason": facts})
                continue
            found.count += 1
            for counter, kind in zip(counters, facts.kinds, strict=True):
                counter[kind] += 1
            classes.update(name.split("/")[:-1][:1])
            found.rotated += [name] * facts.rotated
            found.multipage += [name] * (facts.pages > 1)
            by_digest.setdefault(facts.digest, []).append(name)
            if facts.moments:
                total.merge(facts.moments)
    if not found.count and not found.unreadable:
        raise listing.nothing_found(paths)
    found.formats, found.sizes, found.depths, found.modes = (dict(counter.most_common()) for counter in counters)
    found.classes, found.ignored = dict(sorted(classes.items())), dict(listing.ignored)
    found.duplicates = [names for names in by_digest.values() if len(names) > 1]
    if total.count.all():
        found.mean, found.std = total.mean.tolist(), total.std.tolist()
    return found


def _facts(source: Source, stats: bool) -> _Facts:
    with closing(open_source(source)) as file:
        page = read_page(file, 0, Wanted(), {})
        channels = page.pixels.shape[2]
        mode = {(1, False): "gray", (2, True): "gray+alpha", (3, False): "RGB", (4, True): "RGBA"}.get(
            (channels, page.alpha)
        )
        depth = f"{int(page.white).bit_length()}-bit" if page.white and page.stored.kind == "u" else page.stored.name
        kinds = (file.format, "{}x{}".format(*page.size), depth, file.mode or mode or f"{channels} channels")
        digest = hashlib.sha256(f"{page.pixels.shape}{file.pages}".encode())
        for index in range(file.pages):
            digest.update(np.ascontiguousarray((read_page(file, index, Wanted(), {}) if index else page).pixels).data)
        return _Facts(
            kinds,
            file.orientation != 1,
            file.pages,
            digest.digest(),
            _moments(page) if stats and mode else None,
        )


def _moments(page: Page) -> Moments:
    pixels = color.arrange(color.reduce(page, Recipe(), {}), "rgb")
    frames = Frames(Tensor.of(pixels), "hwc", 1, ImageShape(3, 1, *pixels.shape[:2]))
    moments, white = measure(frames).moments, page.white or 1.0
    moments.mean /= white
    moments.squares /= white * white
    return moments
