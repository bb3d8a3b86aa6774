"""Rows of flattened patches, as Qwen2-VL takes them, put back together as pictures."""

import math
from dataclasses import replace
from itertools import accumulate

from imgconv.containers.tensor import Tensor, joined
from imgconv.core import layouts
from imgconv.core.errors import ImgconvError
from imgconv.core.layouts import ImageShape, Patching
from imgconv.core.page import Array
from imgconv.transform.patch_rows import unpatchify
from imgconv.view.options import ViewOptions


def as_pictures(tensor: Tensor, options: ViewOptions, grids: Array | None = None) -> list[Tensor]:
    """One NCHW tensor, or one for each sample if their sizes differ. Any other tensor stays as it is.

    `grids` is the model's `image_grid_thw`, which gives the sizes where no manifest does.
    """
    manifest = tensor.manifest
    recipe = options.recipe or (manifest.recipe if manifest else None)
    if not recipe or not recipe.patchify or options.layout or options.shape or len(tensor.shape) > 2:
        return [tensor]
    if manifest and manifest.layout == layouts.ROWS:
        images = [manifest.image_of(row) for row in range(len(manifest.names))]
        manifest = replace(manifest, layout="nchw")
    else:
        images, manifest = _undescribed(tensor, recipe.patchify, recipe.size, grids), None
    patching = recipe.patchify
    starts = [0, *accumulate(math.prod(patching.shape(image)) for image in images)]
    if starts[-1] != tensor.size:
        raise ImgconvError(
            f"{tensor.origin} has shape {tensor.shape}, which does not tell the sizes of its pictures. "
            "Save image_grid_thw with it in one .npz."
        )

    def stack(first: int, count: int) -> Tensor:
        def piece(place: int, start: int, stop: int) -> Array:
            rows = tensor.flat(starts[first + place], starts[first + place + 1])
            return unpatchify(rows, images[first], patching).reshape(-1)[start:stop]

        image = images[first]
        shape = (count, image.channels, image.height, image.width)
        own = manifest and (manifest if count == len(images) else manifest.of_file(first))
        own = own and replace(own, shape=list(shape), image_shape=list(image))
        name = tensor.name if count == len(images) else f"{first:04}"
        return replace(
            tensor, name=name, shape=shape, flat=joined([image.size] * count, piece, tensor.dtype), manifest=own
        )

    return [stack(0, len(images))] if len(set(images)) == 1 else [stack(row, 1) for row in range(len(images))]


def _undescribed(
    tensor: Tensor, patching: Patching, size: tuple[int, int] | None, grids: Array | None
) -> list[ImageShape]:
    """By the grids, else the recipe's one size, else as one square."""
    side, features = patching.side, patching.frames * patching.side**2
    channels = max(1, tensor.shape[-1] // features) if len(tensor.shape) == 2 else 3
    if grids is not None:
        return [
            ImageShape(channels, 1, rows * side, columns * side) for _, rows, columns in grids.reshape(-1, 3).tolist()
        ]
    patches = tensor.size // (channels * features)
    width, height = size or (math.isqrt(patches) // patching.merge * patching.merge * side,) * 2
    return [ImageShape(channels, 1, height, width)] * (patches * side**2 // (width * height) if size else 1)
