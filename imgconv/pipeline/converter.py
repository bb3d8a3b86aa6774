"""What a worker does: a chunk of sources in, their samples out."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.images import open_image
from imgconv.codecs.pages import Group, check_size, groups, read_page, wanted_by
from imgconv.core.errors import ImageError, ImgconvError
from imgconv.core.page import Array
from imgconv.pipeline.chunks import Chunk, Run, Sample, blank_like, spilled, stacked
from imgconv.recipe import Recipe
from imgconv.sources.source import Source, open_source
from imgconv.transform.geometry import rows_read
from imgconv.transform.sample import Hook, Transform

Admit = Callable[[int], None]
"""Told how many bytes a worker is about to need. It may wait for them, or raise to end the chunk."""

FULL_CHUNK = 1 << 24
_WORTH_ADMITTING = 1 << 20


class Refused(Exception):
    """Raised by an Admit to end a chunk before the current source."""


def admit_all(size: int) -> None:
    pass


class Converter:
    def __init__(
        self,
        recipe: Recipe,
        max_pixels: int,
        reuse: Callable[[range, dict[str, int]], Iterator[Sample]] | None = None,
        headers_only: bool = False,
    ) -> None:
        self.recipe = recipe
        self.transform = Transform(recipe, max_pixels)
        self.wanted = wanted_by(recipe, max_pixels)
        self.reuse = reuse
        self.one_sample_each = recipe.pages not in ("all", "axes")
        self.is_portable = self.one_sample_each and not reuse and not headers_only
        """Whether a worker process can do its job, and send back all that it makes."""
        self._plain = recipe.pages == "first" and not (recipe.page_range or recipe.draft or headers_only)
        self._by_header: dict[object, Sample] | None = {} if headers_only else None
        self._crops = recipe.fit in ("crop", "cover")
        self._fixed_bytes = 16 * recipe.size[0] * recipe.size[1] if recipe.size else 0

    def chunk(self, sources: list[Source], admit: Admit = admit_all) -> Chunk:
        chunk = Chunk()
        samples: list[Sample] = []
        positions: list[int] = []

        def admit_more(size: int) -> None:
            chunk.weight += size
            if size > _WORTH_ADMITTING:
                admit(chunk.held + size)

        for position, source in enumerate(sources):
            losses: dict[str, int] = {}
            try:
                found = self._gathered(self.samples(source, losses, admit_more), position)
            except Refused:
                break
            except MemoryError:
                raise ImgconvError(f"there is not enough memory to convert {source.path}.") from None
            except ImageError as error:
                chunk.failures.append((position, str(error)))
                found, losses = [], {}
            chunk.done = position + 1
            if losses:
                chunk.losses.append((position, losses))
            if not isinstance(found, list):
                chunk.runs = chain(stacked(samples, positions), found)
                return chunk
            for sample in found:
                samples.append(sample)
                positions.append(position)
                chunk.held += sample.array.nbytes
            if chunk.held > FULL_CHUNK:
                break
        chunk.runs = stacked(samples, positions)
        return chunk

    def _gathered(self, samples: Iterator[Sample], position: int) -> list[Sample] | Iterator[Run]:
        """All of a file's samples, so that a bad page fails the whole file. A long stack goes to disk."""
        if self.one_sample_each:
            return list(samples)
        kept, size = [], 0
        for sample in samples:
            kept.append(sample)
            size += sample.array.nbytes
            if size > FULL_CHUNK:
                return spilled(chain(kept, samples), position)
        return kept

    def samples(
        self,
        source: Source | ImageFile,
        losses: dict[str, int],
        admit: Admit = admit_all,
        hook: Hook | None = None,
    ) -> Iterator[Sample]:
        mask_path = None
        if isinstance(source, Source):
            if source.rows and self.reuse and not source.problem:
                yield from self.reuse(source.rows, losses)
                return
            mask_path = source.mask
            source = open_source(source, admit)
        file = source
        try:
            pixels = file.width * file.height
            if not 0 < pixels <= self.wanted.max_pixels:
                check_size(file, self.wanted.max_pixels)
            needed = pixels * file.pixel_bytes + (self._fixed_bytes or 16 * pixels)
            if self._plain and file.pages == 1 and not mask_path:  # most files: keep their path short
                admit(needed)
                page = read_page(file, 0, self._wanted(file, hook) if self._crops else self.wanted, losses)
                yield Sample(*self.transform.sample((page,), losses, hook))
                return
            for group in groups(file, self.recipe, self._wanted(file, hook), losses):
                admit(needed * len(group.indices))
                sample = self._converted(file, group, losses, hook)
                yield (
                    sample._replace(mask=self._mask(mask_path, file, group, sample, losses)) if mask_path else sample
                )
        finally:
            file.close()

    def _wanted(self, file: ImageFile, hook: Hook | None) -> Wanted:
        """What a decoder may leave out: the rows below a crop or, under `--draft`, the full scale."""
        if self.recipe.region or hook:
            return self.wanted
        turned = file.orientation != 1 and self.recipe.orient
        if self.recipe.draft:
            step = -1 if turned and file.orientation > 4 else 1
            width, height = (file.width, file.height)[::step]
            placement = self.transform.placement((width, height))
            width, height = (placement.first or placement.scaled)[::step]
            return self.wanted._replace(draft=(width, height))
        if not self._crops or turned or file.pages > 1 or self.recipe.color == "index":
            return self.wanted
        return self.wanted._replace(rows=rows_read(self.transform.placement((file.width, file.height)), file.height))

    def _converted(self, file: ImageFile, group: Group, losses: dict[str, int], hook: Hook | None) -> Sample:
        if self._by_header is None or file.pages > 1:
            return Sample(*self.transform.sample(group.pages, losses, hook), group.number)
        # A dry run decodes one file of each kind, and takes the others' shapes from their headers.
        recipe = self.recipe
        size = None if recipe.size and not recipe.region else (file.width, file.height)
        kind = (file.format, file.mode, file.pixel_bytes, file.orientation, size)
        if kind not in self._by_header or "native" in (recipe.color, recipe.dtype):
            array, origin = self.transform.sample(group.pages, {})
            self._by_header[kind] = Sample(blank_like(array), origin)
        return self._by_header[kind]

    def _mask(self, path: str, image: ImageFile, group: Group, sample: Sample, losses: dict[str, int]) -> Array:
        try:
            with closing(open_image(path)) as file:
                if file.pages not in (1, image.pages) or (file.pages > 1 and self.recipe.pages in ("axes", "channels")):
                    raise ImageError(f"it has {file.pages} pages, which do not pair with the image's.")
                planes = []
                for index in group.indices if file.pages > 1 else [0]:
                    page = read_page(file, index, self.wanted._replace(indices=True, icc=False), {})
                    size = sample.origin.size if self._by_header is None else page.size
                    if page.size != size:
                        raise ImageError(f"it is {page.size[0]}x{page.size[1]}, but the image is {size[0]}x{size[1]}.")
                    if self.recipe.orient and file.orientation == 1 != image.orientation:
                        losses["masks"] = 1
                    planes.append(self.transform.mask(page))
        except ImageError as error:
            raise ImageError(f"its mask {path}: {error}") from error
        return np.stack(planes) if file.pages > 1 and self.recipe.pages == "depth" else planes[0]
