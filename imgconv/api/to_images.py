"""`imgconv.to_images`: a tensor as pictures in memory."""

from typing import Any

from PIL import Image

from imgconv.api.load import load
from imgconv.core.errors import UsageError
from imgconv.core.text import PathLike
from imgconv.recipe import Recipe
from imgconv.view.album import Album
from imgconv.view.colormaps import label_palette
from imgconv.view.reading import Reading


def to_images(
    array: Any, *, layout: str | None = None, range: Any = "auto", stitch: PathLike | None = None, **reading: Any
) -> list[Image.Image]:
    """An array, a torch tensor, a Hugging Face image cell or the path of a tensor file, as PIL images.

    `layout` names the axes, and `range` the numbers that are black and white. Both are guessed by default.
    `stitch` is the output whose patches the samples belong to, and gives one picture per source.
    The other keywords are the reading flags of `imgconv to-image`: color, shape, scope, mean, std, quantize,
    preset, like, select, sample, seed, channels, project, composite, cmap, argmax, depth, key, dtype, offset,
    row_stride, byte_order, pixel_format and frame. `recipe` undoes a Recipe.
    """
    if isinstance(array, dict):
        array, layout = load(array, Recipe(color="native", dtype="native", layout="hwc")), "hwc"
    images = []
    for picture in Album(array, Reading.parse(layout=layout, range=range, **reading), stitch).pictures():
        pixels = picture.pixels
        if pixels.shape[2] > 1 and pixels.itemsize > 1:
            raise UsageError("a PIL image cannot hold colour deeper than 8 bits. `imgconv to-image` writes it.")
        images.append(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
        if picture.indexed:
            images[-1].putpalette(label_palette().tobytes())
    return images
