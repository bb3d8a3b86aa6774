"""The record of one output: it takes chunks in order, checks that they stack, and keeps what the manifest needs."""

from array import array
from collections.abc import Iterator
from typing import Any

from imgconv.containers.manifest import Manifest
from imgconv.core import layouts
from imgconv.core.errors import ImageError, ImgconvError
from imgconv.core.losses import Losses
from imgconv.core.page import name_of
from imgconv.pipeline.chunks import Chunk
from imgconv.pipeline.samples import IMAGES, Batch, Item
from imgconv.pipeline.stacking import Stacking
from imgconv.pipeline.tolerance import Tolerance
from imgconv.recipe import Recipe
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin


class Record:
    def __init__(self, recipe: Recipe, stacks: bool, tolerance: Tolerance, total: int | None) -> None:
        """`stacks` is false where each sample has a file of its own. `total` counts the items, if that is known."""
        self.recipe, self.tolerance, self.total = recipe, tolerance, total
        self._stacking = Stacking(recipe) if stacks else None
        self._dtypes: set[str] = set()
        # By item, counted from 0 in the order that they came:
        self.seen = 0
        self.skipped: list[dict[str, str]] = []
        self.losses = Losses()
        self.losses_by_item: dict[int, dict[str, int]] = {}
        self.digests: dict[int, str] = {}
        # By sample:
        self.names: list[str] = []
        self.annotations: list[tuple[Any, ...]] = []
        self.origins: list[Origin] = []
        self.items, self.pages, self.source_bytes = array("q"), array("q"), array("q")
        self.orientations = array("b")

    def add(self, items: list[Item], chunk: Chunk) -> Iterator[Batch]:
        """Gives the chunk's batches on, as it records them."""
        for position, reason in chunk.failures.items():
            self._fail(items[position], reason)
        for batch in chunk.batches:
            yield self._recorded(batch, items)
        try:
            for batch in chunk.rest:
                yield self._recorded(batch, items)
        except ImageError as error:
            self._fail(items[-1], str(error))
        for position, losses in chunk.losses.items():
            self.losses.add(losses, items[position].source.name)
            if position in chunk.digests or items[position].rows:
                self.losses_by_item[self.seen + position] = losses
        self.digests.update({self.seen + position: digest for position, digest in chunk.digests.items()})
        self.seen += len(items)

    def _fail(self, item: Item, reason: str) -> None:
        if not self.tolerance.skip:
            more = "" if self.total == 1 else " --on-error skip leaves such files out."
            raise ImgconvError(f"{item.source.path}: {reason}{more}")
        for other in item.annotations:  # the manifest holds no path of this machine
            if isinstance(other, Source):
                reason = reason.replace(other.path, other.name.rpartition("/")[2])
        self.skipped.append({"name": item.source.name, "reason": reason})
        self.tolerance.check(self.skipped, self.total)

    def _recorded(self, batch: Batch, items: list[Item]) -> Batch:
        own = [items[position] for position in batch.positions]
        if self._stacking:
            self._stacking.check(own[0].source.path, batch)
        origins, pages, orientations, source_bytes = zip(*batch.keys, strict=True)
        self.names += [item.source.name for item in own]
        self.annotations += [item.annotations and tuple(map(_without_bytes, item.annotations)) for item in own]
        self.items.extend([self.seen + position for position in batch.positions])
        self.origins += origins
        self.pages.extend(pages)
        self.orientations.extend(orientations)
        self.source_bytes.extend(source_bytes)
        self._dtypes.add(name_of(batch.arrays[IMAGES].dtype))
        return batch

    def manifest(self) -> Manifest:
        recipe, origins = self.recipe, self.origins
        manifest = Manifest(recipe, [0], "uint8", recipe.layout, names=self.names, skipped=self.skipped)
        manifest.sizes = [origin.size for origin in origins]
        manifest.scales = [origin.scale for origin in origins]
        manifest.offsets = [origin.offset for origin in origins]
        manifest.whites = [origin.white for origin in origins]
        manifest.source_bytes = self.source_bytes.tolist()
        if max(self.orientations, default=1) > 1:
            manifest.orientations = self.orientations.tolist()
        if recipe.pages in ("all", "axes"):
            manifest.pages = self.pages.tolist()
        if recipe.patch:
            manifest.patches = [origin.patch for origin in origins if origin.patch]
        if isinstance(recipe.input_range, str):
            manifest.input_ranges = [origin.input_range for origin in origins]
        if origins:
            manifest.dtype = min(self._dtypes) if len(self._dtypes) == 1 else None
            manifest.alpha = all(origin.alpha for origin in origins)
            self._add_shapes(manifest)
        return manifest

    def _add_shapes(self, manifest: Manifest) -> None:
        recipe, count = self.recipe, len(self.origins)
        images = [origin.image for origin in self.origins]
        are_alike = images.count(images[0]) == count
        shape = recipe.sample_shape(images[0])
        if not self._stacking or recipe.layout == layouts.ROWS:
            manifest.image_shapes = list(images)
        if are_alike:
            manifest.image_shape = list(images[0])
        if recipe.layout == layouts.ROWS:
            manifest.shape = [sum(recipe.sample_shape(image)[0] for image in images), *shape[1:]]
        elif are_alike:
            manifest.shape = [count, *shape] if layouts.is_batched(recipe.layout) or not self._stacking else list(shape)
        else:
            manifest.shape = None


def _without_bytes(annotation: Any) -> Any:
    """The record lasts for the whole run, so it must not hold every mask that was fetched."""
    return annotation._replace(data=None) if isinstance(annotation, Source) else annotation
