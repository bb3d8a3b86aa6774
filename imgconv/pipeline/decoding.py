"""One item's samples: its pages are decoded and take the recipe, and its fields follow them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.pages import Group, check_size, page_groups, page_size, read_page, read_planes, wanted_by
from imgconv.core.page import Page
from imgconv.fields.field import Field, Placed
from imgconv.pipeline import patches
from imgconv.pipeline.samples import IMAGES, Item, Key, Sample
from imgconv.recipe import Recipe
from imgconv.sources.cutter import Cutter
from imgconv.transform import windows
from imgconv.transform.geometry import Window
from imgconv.transform.levels import Levels
from imgconv.transform.sample import Hook, Transform
from imgconv.transform.windows import Cut

Admit = Callable[[int], None]
"""Told how many bytes a worker is about to need. It may wait for them, or raise to end the chunk."""

_OUTPUT_PIXEL_BYTES = 16


def admit_all(size: int) -> None:
    pass


class Decoder:
    def __init__(
        self, recipe: Recipe, max_pixels: int, fields: Sequence[Field] = (), jobs: int = 1, hook: Hook | None = None
    ) -> None:
        """`jobs` threads may share the patches of one large image."""
        self.recipe, self.jobs, self.hook = recipe, jobs, hook
        self.transform = Transform(recipe, max_pixels)
        self.wanted = wanted_by(recipe, max_pixels)
        self.followers = {place: field for place, field in enumerate(fields) if field.follows}
        self.one_sample_each = recipe.pages not in ("all", "axes") and not recipe.patch
        self.is_portable = self.one_sample_each
        """Whether a worker process can do its job, and send back all that it makes."""
        uses_all = not (recipe.page_range or recipe.region or recipe.patch or recipe.level or recipe.draft)
        self._is_plain = recipe.pages == "first" and uses_all and not self.followers
        self._crops = recipe.fit in ("crop", "cover")
        self._output_pixels = recipe.fixed_size[0] * recipe.fixed_size[1] if recipe.fixed_size else 0

    def samples(self, item: Item, losses: dict[str, int], admit: Admit = admit_all) -> Iterable[Sample]:
        file = item.source.open(admit)
        if not self._is_plain or file.pages > 1:
            return self._each_sample(item, file, losses, admit)
        try:  # most files: for a tiny one, the longer way would cost as much as decoding
            self._admit(admit, file, file.width * file.height)
            page = read_page(file, 0, self._wanted(file) if self._crops else self.wanted, losses)
            image, origin = self.transform.sample((page,), losses, self.hook)
            return [Sample({IMAGES: image}, Key(origin, 0, self._orientation(file), file.file_bytes))]
        finally:
            file.close()

    def _each_sample(self, item: Item, file: ImageFile, losses: dict[str, int], admit: Admit) -> Iterator[Sample]:
        with closing(file), ExitStack() as stack:
            loaded = [
                (field, stack.enter_context(field.load(item.annotations[place], self.transform)))
                for place, field in self.followers.items()
            ]
            sample_of = partial(self._sample, file, loaded)
            if self.recipe.patch:
                cutter = stack.enter_context(closing(Cutter(file, item.source.open, self.wanted)))
                yield from patches.samples(cutter, self.transform, sample_of, losses, admit, self.jobs)
            else:
                for group in page_groups(file, self.recipe, losses):
                    yield sample_of(group, *self._pages(file, group, losses, admit), None, losses)

    def _pages(
        self, file: ImageFile, group: Group, losses: dict[str, int], admit: Admit
    ) -> tuple[Iterable[Page], Cut | None]:
        """A sample's pages, which are decoded as they are asked for."""
        size, region = page_size(file, group.planes[0][0], self.wanted), self.recipe.region
        cut = region and Cut(windows.extent(size, region), region, size)
        self._admit(admit, file, size[0] * size[1], len(group.planes), region)
        return read_planes(file, group.planes, self._wanted(file), losses, region), cut

    def _admit(
        self, admit: Admit, file: ImageFile, pixels: int, planes: int = 1, region: windows.Box | None = None
    ) -> None:
        if region and file.windowed:
            pixels = region[2] * region[3]
        elif not 0 < pixels <= self.wanted.max_pixels:
            check_size(file, self.wanted.max_pixels)
        admit(planes * (pixels * file.pixel_bytes + _OUTPUT_PIXEL_BYTES * (self._output_pixels or pixels)))

    def _wanted(self, file: ImageFile) -> Wanted:
        """What a decoder may leave out: the rows below a crop or, under `--draft`, the full scale."""
        if self.recipe.region or self.hook:
            return self.wanted
        orientation = self._orientation(file)
        if self.recipe.draft:
            step = -1 if orientation > 4 else 1
            width, height = (file.width, file.height)[::step]
            placement = self.transform.placement((width, height))
            width, height = (placement.first or placement.scaled)[::step]
            return self.wanted._replace(draft=(width, height))
        if not self._crops or orientation != 1 or file.pages > 1 or self.recipe.color == "index":
            return self.wanted
        return self.wanted._replace(rows=self.transform.rows_needed((file.width, file.height)))

    def _orientation(self, file: ImageFile) -> int:
        return file.orientation if self.recipe.orient else 1

    def _sample(
        self,
        file: ImageFile,
        loaded: list[tuple[Field, Any]],
        group: Group,
        pages: Iterable[Page],
        cut: Cut | None,
        levels: Levels | None,
        losses: dict[str, int],
    ) -> Sample:
        image, origin = self.transform.sample(pages, losses, self.hook, cut and Window(cut.window, cut.size), levels)
        arrays = {IMAGES: image}
        for field, annotation in loaded:
            arrays |= field.follow(
                annotation, Placed(origin, self.transform, file, group.number, group.indices, cut, losses)
            )
        return Sample(arrays, Key(origin, group.number, self._orientation(file), file.file_bytes))
