"""`imgconv.load`: images to an array in memory."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.core import layouts
from imgconv.core.choices import MAX_PIXELS
from imgconv.core.errors import ImageError, ImgconvError, UsageError, os_errors
from imgconv.core.page import Array, Page
from imgconv.pipeline.chunks import Run, stacked
from imgconv.pipeline.collector import check_stackable, too_many_for
from imgconv.pipeline.converter import Converter
from imgconv.recipe import Recipe
from imgconv.sources.source import Source
from imgconv.transform.sample import Hook, page_of_array

if TYPE_CHECKING:
    from PIL import Image

    Loadable = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | Array

_converter = lru_cache(maxsize=16)(Converter)


def load(
    source: "Loadable | Sequence[Loadable]",
    recipe: Recipe | None = None,
    *,
    out: Array | None = None,
    transform: Hook | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Array:
    """Convert a path, bytes, a stream, a PIL image, an HWC array or a list of them.

    The result is in the recipe's layout, so NCHW by default. `out` is filled in place and returned; it may
    be any writable view of the result's shape and dtype, and may leave out N for one image. `transform`
    takes and returns an HWC array at the file's own depth, after orientation and before colour.
    """
    recipe = as_recipe(recipe)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise UsageError("there is no image to load: the list is empty.")
    if out is not None and not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise UsageError("out must be a writable NumPy array. For a CPU tensor, pass tensor.numpy().")
    converter = _converter(recipe, max_pixels)
    batched = layouts.is_batched(recipe.layout)
    runs: list[Array] = []
    first = None
    for name, run in _runs(converter, sources, transform):
        first = first or (name, run)
        check_stackable(first, (name, run), recipe)
        runs.append(run.images)
    if len(runs) > 1 and not batched:
        raise too_many_for(recipe.layout)
    shape, dtype = runs[0].shape[1:], runs[0].dtype
    full = (len(runs), *shape) if batched else shape
    if out is None:
        # A result that needed no step may still be the caller's own array, or a decoder's read-only one.
        if len(runs) == 1 and runs[0].flags.writeable and not isinstance(sources[0], np.ndarray):
            return runs[0].reshape(full)
        out = np.empty(full, dtype)
    elif out.dtype != dtype or not (out.shape == full or (len(runs) == 1 and out.shape == shape)):
        raise UsageError(f"out is {out.dtype} {out.shape}, but the result is {dtype} {full}.")
    target = out[None] if out.shape == shape else out
    for index in reversed(range(len(runs))):  # each is freed as it is copied
        target[index] = runs.pop()[0]
    return out


def as_recipe(recipe: Recipe | None) -> Recipe:
    if recipe is not None and not isinstance(recipe, Recipe):
        raise UsageError(f"recipe must be a Recipe, such as Recipe.preset('imagenet'), not {recipe!r:.60}.")
    return recipe or Recipe()


def _runs(converter: Converter, sources: list[Any], hook: Hook | None) -> Iterator[tuple[str, Run]]:
    for index, given in enumerate(sources):
        is_path = isinstance(given, str | os.PathLike)
        name = os.fspath(given) if is_path else "the image" if len(sources) == 1 else f"image {index}"
        try:
            for sample in converter.samples(Source(name) if is_path else _opened(given, name), {}, hook=hook):
                yield name, stacked([sample], [0])[0]
        except ImageError as error:
            raise ImgconvError(f"{name}: {error}") from error


class _InMemory(ImageFile):
    format = "array"

    def __init__(self, array: Array) -> None:
        self.page = page_of_array(array)
        self.width, self.height = self.page.size

    def decode(self, wanted: Wanted) -> Page:
        return self.page


def _opened(given: Any, name: str) -> Source | ImageFile:
    if isinstance(given, np.ndarray):
        return _InMemory(given)
    if hasattr(given, "read"):
        with os_errors("read", name):
            try:
                given = given.read()
            except ValueError as error:  # closed, or opened as text
                raise ImageError(f"its stream cannot be read as bytes ({error}).") from error
    if isinstance(given, bytes | bytearray | memoryview):
        return Source(name, data=bytes(given))
    from PIL import Image

    from imgconv.codecs.pillow import OpenImage

    if not isinstance(given, Image.Image):
        raise UsageError(
            f"{name} is a {type(given).__name__}. Give a path, bytes, a binary stream, a PIL image or an array."
        )
    return OpenImage(given)
