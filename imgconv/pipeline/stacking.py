"""Whether samples fit in one array, and if not, which flag would make them."""

from typing import NamedTuple

from imgconv.core import layouts
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.layouts import ImageShape
from imgconv.core.page import name_of
from imgconv.pipeline.samples import IMAGES, Batch
from imgconv.recipe import Recipe


class _Kind(NamedTuple):
    image: ImageShape
    depth: str
    others: dict[str, str]


class Stacking:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._first: tuple[str, _Kind] | None = None

    def check(self, path: str, batch: Batch) -> None:
        """`path` is the source of the batch's first sample."""
        kind, layout = self._kind(batch), self.recipe.layout
        if self._first and kind != self._first[1]:
            ours, theirs, way_out = self._difference(kind, self._first[1])
            raise ImgconvError(
                f"{path} {ours}, but {self._first[0]} {theirs}. {way_out}, or write one file per image with -o DIR/."
            )
        if not layouts.is_batched(layout) and (self._first or len(batch.keys) > 1):
            raise ImgconvError(
                f"--layout {layout} holds one image, but there are more. "
                f"Use --layout n{layout}, or write one file per image with -o DIR/."
            )
        self._first = self._first or (path, kind)

    def _kind(self, batch: Batch) -> _Kind:
        origin, depth = batch.keys[0].origin, name_of(batch.arrays[IMAGES].dtype)
        if self.recipe.dtype == "native" and origin.white and 255 < origin.white < 65535:
            depth = f"{int(origin.white).bit_length()}-bit"  # 12 and 16 bits share a type, but not a white
        others = {name: f"{array.dtype} {array.shape[1:]}" for name, array in batch.arrays.items() if name != IMAGES}
        if self.recipe.layout == layouts.ROWS:  # rows of patches go end to end, whatever their number
            return _Kind(origin.image._replace(width=0, height=0), depth, others)
        return _Kind(origin.image, depth, others)

    def _difference(self, ours: _Kind, theirs: _Kind) -> tuple[str, str, str]:
        one, two = ours.image, theirs.image
        if one[2:] != two[2:]:
            way_out = (
                "Add --size, or --pad-to WxH to keep their proportions" if self.recipe.scales_first else "Add --size"
            )
            return f"is {one.width}x{one.height}", f"is {two.width}x{two.height}", way_out
        if one.channels != two.channels:
            return f"has {counted(one.channels, 'channel')}", f"has {two.channels}", "Set --color"
        if one.depth != two.depth:
            return f"has {counted(one.depth, 'plane')}", f"has {two.depth}", "Add --page-range"
        if ours.depth != theirs.depth:
            return f"is {ours.depth}", f"is {theirs.depth}", "Set --dtype"
        name = next(name for name in ours.others if ours.others[name] != theirs.others[name])
        return f"has {name} of {ours.others[name]}", f"has {theirs.others[name]}", "Save them alike"
