"""Takes converted chunks in order: checks that they stack, deals with failures, and keeps the record."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.containers.streams import Batch
from imgconv.core import layouts, notation
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.losses import Losses
from imgconv.core.page import Array
from imgconv.pipeline.chunks import Chunk, Run
from imgconv.recipe import Recipe
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Tolerance:
    """How many files may fail."""

    skip: bool = False
    most: float | None = None
    percent: bool = False

    @classmethod
    def parse(cls, on_error: str, max_errors: int | str | None) -> "Tolerance":
        if max_errors is None:
            return cls(on_error == "skip")
        text, wanted = str(max_errors).strip(), "a count, or a share such as 1%"
        if not text.endswith("%"):
            return cls(True, notation.integers("--max-errors", text, wanted, (1,), least=0)[0])
        (share,) = notation.numbers("--max-errors", text[:-1], wanted, (1,))
        if not 0 <= share <= 100:
            raise notation.refuse("--max-errors", max_errors, wanted)
        return cls(True, share, percent=True)

    def allowed(self, total: int | None) -> float:
        if self.most is None or (self.percent and total is None):
            return math.inf
        return math.floor(round(self.most * (total or 0) / 100, 6)) if self.percent else self.most

    def check(self, skipped: list[dict[str, str]], total: int | None) -> None:
        if len(skipped) > self.allowed(total):
            raise ImgconvError(
                f"{counted(len(skipped), 'file')} failed, more than --max-errors allows. "
                f"The last was {skipped[-1]['name']}: {skipped[-1]['reason']}"
            )


class Collector:
    def __init__(self, recipe: Recipe, stacks: bool, tolerance: Tolerance, total: int | None) -> None:
        self.recipe, self.stacks, self.tolerance, self.total = recipe, stacks, tolerance, total
        self.seen = 0
        self.names: list[str] = []
        self.ordinals = array("q")
        """For each sample, which source it came from."""
        self.pages = array("q")
        self.origins: list[Origin] = []
        self.skipped: list[dict[str, str]] = []
        self.losses = Losses()
        self.losses_by_source: dict[int, dict[str, int]] | None = None
        """Kept only if the caller sets it to a dict."""
        self.bytes = 0
        self._dtypes: set[str] = set()
        self._first: tuple[str, Run] | None = None

    def batches(
        self,
        chunks: Iterable[tuple[list[Source], Chunk]],
        progress: Progress | None,
        may_be_empty: bool = False,
    ) -> Iterator[Batch]:
        for sources, chunk in chunks:
            for position, reason in chunk.failures:
                self._fail(sources[position], reason)
            for position, found in chunk.losses:
                self.losses.add(found, sources[position].name)
                if self.losses_by_source is not None:
                    self.losses_by_source[self.seen + position] = found
            for run in chunk.runs:
                self._record(run, sources)
                yield Batch(run.images, run.masks)
            self.seen += len(sources)
            if progress:
                progress(len(sources))
        self.tolerance.check(self.skipped, self.total or self.seen)
        if not self.names:
            if not may_be_empty:
                raise nothing_converted(self.skipped)
            yield Batch(np.empty(0, np.uint8))

    def _fail(self, source: Source, reason: str) -> None:
        if not self.tolerance.skip:
            more = "" if self.total == 1 else " --on-error skip leaves such files out."
            raise ImgconvError(f"{source.path}: {reason}{more}")
        # The manifest holds no path of this machine, so a reason names files by their last part.
        if source.mask:
            reason = reason.replace(source.mask, source.mask.rpartition("/")[2])
        self.skipped.append({"name": source.name, "reason": reason})
        self.tolerance.check(self.skipped, self.total)

    def _record(self, run: Run, sources: list[Source]) -> None:
        path = sources[run.positions[0]].path
        if self._first is None:
            empty = None if run.masks is None else run.masks[:0].copy()
            self._first = path, run._replace(images=run.images[:0].copy(), masks=empty)
        elif self.stacks:
            check_stackable(self._first, (path, run), self.recipe)
        self.names += [sources[position].name for position in run.positions]
        self.ordinals.extend([self.seen + position for position in run.positions])
        self.pages.extend(run.pages)
        self.origins += run.origins
        self.bytes += run.images.nbytes + (0 if run.masks is None else run.masks.nbytes)
        self._dtypes.add(run.images.dtype.name)
        if self.stacks and len(self.names) > 1 and not layouts.is_batched(self.recipe.layout):
            raise too_many_for(self.recipe.layout)

    def manifest(self) -> Manifest:
        recipe, origins = self.recipe, self.origins
        manifest = Manifest(recipe, [0], "uint8", recipe.layout, names=self.names, skipped=self.skipped)
        manifest.sizes = [origin.size for origin in origins]
        manifest.scales = [origin.scale for origin in origins]
        manifest.offsets = [origin.offset for origin in origins]
        manifest.whites = [origin.white for origin in origins]
        if recipe.pages in ("all", "axes"):
            manifest.pages = self.pages.tolist()
        if not self.stacks:
            manifest.image_shapes = [origin.image for origin in origins]
        if origins:
            image = origins[0].image
            manifest.dtype = min(self._dtypes) if len(self._dtypes) == 1 else None
            manifest.shape = None
            if self.stacks or all(origin.image == image for origin in origins):
                batch = [len(origins)] if layouts.is_batched(recipe.layout) or not self.stacks else []
                manifest.shape = [*batch, *layouts.sample_shape(recipe.layout, image)]
                manifest.image_shape = list(image)
        return manifest


def nothing_converted(skipped: list[dict[str, str]]) -> ImgconvError:
    if not skipped:
        return ImgconvError("found no images to convert.")
    return ImgconvError(f"no image could be converted. The first was {skipped[0]['name']}: {skipped[0]['reason']}")


def too_many_for(layout: str) -> ImgconvError:
    return ImgconvError(
        f"--layout {layout} holds one image, but there are more. "
        f"Use --layout n{layout}, or write one file per image with -o DIR/."
    )


def check_stackable(first: tuple[str, Run], other: tuple[str, Run], recipe: Recipe) -> None:
    (first_path, a), (path, b) = first, other
    one, two = a.origins[0].image, b.origins[0].image
    depths = [_depth(run, recipe) for run in (a, b)]
    if one == two and depths[0] == depths[1] and _mask_kind(a.masks) == _mask_kind(b.masks):
        return
    if one[2:] != two[2:]:
        sides = f"is {two.width}x{two.height}", f"is {one.width}x{one.height}", "Add --size"
    elif one.channels != two.channels:
        sides = f"has {counted(two.channels, 'channel')}", f"has {one.channels}", "Set --color"
    elif one.depth != two.depth:
        sides = f"has {counted(two.depth, 'plane')}", f"has {one.depth}", "Add --page-range"
    elif depths[0] != depths[1]:
        sides = f"is {depths[1]}", f"is {depths[0]}", "Set --dtype"
    else:
        sides = f"has a mask of {_mask_kind(b.masks)}", f"has one of {_mask_kind(a.masks)}", "Save them alike"
    raise ImgconvError(
        f"{path} {sides[0]}, but {first_path} {sides[1]}. {sides[2]}, or write one file per image with -o DIR/."
    )


def _depth(run: Run, recipe: Recipe) -> str:
    """Under `--dtype native`, 12 and 16 bits share a type but not a white."""
    dtype, white = run.images.dtype, run.origins[0].white
    return (
        f"{int(white).bit_length()}-bit" if recipe.dtype == "native" and white and 255 < white < 65535 else dtype.name
    )


def _mask_kind(masks: Array | None) -> str | None:
    return None if masks is None else f"{masks.dtype} {masks.shape[1:]}"
