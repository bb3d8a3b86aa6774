"""`imgconv.load`: images to an array in memory."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from imgconv.core import arrays, layouts
from imgconv.core.choices import MAX_PIXELS
from imgconv.core.errors import ImageError, ImgconvError, UsageError
from imgconv.core.page import Array
from imgconv.pipeline.decoding import Decoder
from imgconv.pipeline.samples import IMAGES, Batch, Item
from imgconv.pipeline.stacking import Stacking
from imgconv.recipe import Recipe
from imgconv.sources.objects import has_channels_first, holds_many, source_of
from imgconv.transform.sample import Hook

if TYPE_CHECKING:
    from imgconv.sources.objects import Loadable

_decoder = lru_cache(maxsize=16)(Decoder)


def load(
    source: "Loadable | Iterable[Loadable]",
    recipe: Recipe | None = None,
    *,
    out: Array | None = None,
    transform: Hook | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Array:
    """Convert images in memory. The result is in the recipe's layout, so NCHW by default.

    `source` is a path, a URL, bytes, a binary stream, a PIL image, a Hugging Face image cell, an HWC array, a torch
    tensor (CHW or HWC), or any iterable of them, such as a 4-D batch. A PIL image gives its current frame at Pillow's
    depth, so pass the path for 16-bit colour. `recipe` is by default float32 RGB in 0..1.

    `out` is filled and returned. It is any writable view, or CPU tensor, of the result's shape and type, and for one
    image it may leave out N. It is written only once every image has converted.

    `transform` is a function from an HWC array to another of the same type. It gets the image at the file's own
    depth, after orientation and `region` and before colour.

    `load` does not say whether it dropped alpha or pages. `convert` does, in its report.
    """
    recipe = as_recipe(recipe)
    if isinstance(source, np.ndarray) and has_channels_first(source.shape[1:]):
        raise UsageError(
            f"the batch {source.shape} seems to have its channels first. Give batch.transpose(0, 2, 3, 1), "
            "or list(batch) if they really are last."
        )
    sources = list(cast(Any, source)) if holds_many(source) else [source]
    if not sources:
        raise UsageError("there is no image to load: the list is empty.")
    target = None if out is None else _writable(out)
    decoder = Decoder(recipe, max_pixels, hook=transform) if transform else _decoder(recipe, max_pixels)
    samples = list(_samples(decoder, sources))
    shape, dtype = samples[0].shape, samples[0].dtype
    if layouts.has_batch_axis(recipe.layout):
        full, samples = (len(samples), *shape), [sample[None] for sample in samples]
    else:  # one image, or rows of patches end to end
        full = (sum(map(len, samples)), *shape[1:])

    if target is None:
        # A result that needed no step may still be the caller's own array, or a decoder's read-only one.
        is_callers = isinstance(sources[0], np.ndarray) or arrays.is_torch(sources[0])
        if len(samples) == 1 and samples[0].flags.writeable and not is_callers:
            return samples[0]
        out = target = np.empty(full, dtype)
    elif target.dtype != dtype or not (target.shape == full or (len(samples) == 1 and target.shape == shape)):
        raise UsageError(f"out is {target.dtype} {target.shape}, but the result is {dtype} {full}.")
    target = target if target.shape == full else target[None]
    stop = len(target)
    while samples:  # each is freed as it is copied
        sample = samples.pop()
        target[stop - len(sample) : stop] = sample
        stop -= len(sample)
    assert out is not None
    return out


def as_recipe(recipe: Recipe | None) -> Recipe:
    if recipe is not None and not isinstance(recipe, Recipe):
        raise UsageError(f"recipe must be a Recipe, such as Recipe.preset('imagenet'), not {recipe!r:.60}.")
    return recipe or Recipe()


def _writable(out: Any) -> Array:
    if arrays.is_torch(out) and out.device.type == "cpu":
        return arrays.shared_with(out)
    if not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise UsageError("out must be a writable NumPy array, or a tensor on the CPU.")
    return out


def _samples(decoder: Decoder, sources: list[Any]) -> Iterator[Array]:
    stacking = Stacking(decoder.recipe)
    for index, given in enumerate(sources):
        name = "the image" if len(sources) == 1 else f"image {index}"
        try:
            source = source_of(given, name)
            name = source.path
            for sample in decoder.samples(Item(source), {}):
                stacking.check(name, Batch.of(sample))
                yield sample.arrays[IMAGES]
        except ImageError as error:
            raise ImgconvError(f"{name}: {error}") from error
