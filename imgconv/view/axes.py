"""Which axis of a tensor is which: from flags, else its manifest, else a guess."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgconv.containers.tensor import Tensor, fit_shape, joined
from imgconv.core import layouts
from imgconv.core.errors import ImgconvError
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array
from imgconv.recipe import Recipe
from imgconv.view.levels import looks_like_labels
from imgconv.view.options import ViewOptions

_COLOR_COUNTS = (1, 3, 4)
_PEEK = 1 << 21
_PROBE = 4096


@dataclass(frozen=True)
class Frames:
    """A tensor seen as `count` samples."""

    tensor: Tensor
    layout: str
    count: int
    image: ImageShape
    guessed: bool = False

    @property
    def channels_last(self) -> bool:
        return layouts.is_channels_last(self.layout)

    @property
    def sample_size(self) -> int:
        return self.image.size

    def raw(self, index: int) -> Array:
        return self.tensor.flat(index * self.sample_size, (index + 1) * self.sample_size)

    def planes(self, index: int) -> Array:
        """One sample as a C x D x H x W view."""
        channels, *volume = self.image
        if self.channels_last:
            return np.moveaxis(self.raw(index).reshape(*volume, channels), -1, 0)
        return self.raw(index).reshape(self.image)

    def probe(self, index: int) -> Array:
        """A few thousand values of one sample, as channels x values, without reading all of a huge one."""
        channels, start = self.image.channels, index * self.sample_size
        length = self.sample_size // channels
        taken = min(length, _PEEK // channels + 1)
        if self.channels_last:
            values = self.tensor.flat(start, start + taken * channels).reshape(taken, channels).T
        else:
            starts = range(start, start + min(channels, 8) * length, length)
            values = np.stack([self.tensor.flat(first, first + taken) for first in starts])
        return values[:, :: taken // _PROBE | 1]

    def selected(self, samples: Sequence[int]) -> "Frames":
        """Only these samples, in this order."""
        size, tensor = self.sample_size, self.tensor

        def piece(place: int, start: int, stop: int) -> Array:
            return tensor.flat(samples[place] * size + start, samples[place] * size + stop)

        shape = layouts.sample_shape(self.layout, self.image)
        shape = (len(samples), *shape) if layouts.is_batched(self.layout) or len(samples) > 1 else shape
        flat = joined([size] * len(samples), piece, tensor.dtype)
        return replace(self, tensor=replace(tensor, shape=shape, flat=flat, manifest=None), count=len(samples))


def find_axes(tensor: Tensor, options: ViewOptions) -> Frames:
    manifest, layout = tensor.manifest, options.layout
    if manifest and manifest.image_shape and options.shape in (None, tuple(manifest.shape or ())):
        image = ImageShape(*manifest.image_shape)
        agrees = layout is None or layouts.resolve(layout, len(tensor.shape)) == manifest.layout
        if agrees and manifest.names and tensor.size == image.size * len(manifest.names):
            return Frames(tensor, manifest.layout, len(manifest.names), image)
    if manifest and manifest.recipe is None and not options.shape and len(tensor.shape) > 2:
        layout = layout or manifest.layout
    tensor, per_row = _reshaped(tensor, options.shape)
    shape = tensor.shape
    if layout is None and options.recipe and options.recipe.size and len(shape) == 1:
        channels = 1 if options.recipe.color in ("gray", "index") else len(options.recipe.color)
        image = ImageShape(channels, 1, *options.recipe.size[::-1])
        if tensor.size and tensor.size % image.size == 0:
            return Frames(tensor, options.recipe.layout, tensor.size // image.size, image)
    if layout is None and options.recipe and _fits(options.recipe, shape):
        layout = options.recipe.layout
    guessed = layout is None
    if layout is None and len(shape) == 1 and (folded := _fold(tensor)):
        tensor, shape = tensor.reshaped(folded), folded
    layout = layouts.resolve(layout, len(shape)) if layout else _guess(tensor, options, per_row)
    if layout in ("chw", "hwc", "hw") and len(shape) == len(layout) + 1 and (per_row or shape[0] == 1):
        layout = "n" + layout
    if layouts.folds_pixels(layout) and options.shape and len(shape) > len(layout.replace("flat", "nw")):
        layout = layouts.resolve("channels_last" if layout == "nwc" else "channels_first", len(shape))
        layout = "nhw" if len(shape) == 3 else layout
    axes = "nw" if layout == "flat" else layout
    if len(shape) == len(axes) - 1 and axes[0] == "n":
        shape = (1, *shape)
    if len(shape) != len(axes):
        raise ImgconvError(
            f"{tensor.origin} has shape {tensor.shape}, but --layout {layout} has {len(axes)} axes. "
            "Give another --layout, or a --shape."
        )
    lengths = dict(zip(axes, shape, strict=True))
    channels, depth, height, width = (lengths.get(axis, 1) for axis in "cdhw")
    if layouts.folds_pixels(layout) and (side := math.isqrt(width)) ** 2 == width:
        height = width = side
    return Frames(tensor, layout, lengths.get("n", 1), ImageShape(channels, depth, height, width), guessed)


def _fits(recipe: Recipe, shape: tuple[int, ...]) -> bool:
    """Whether a shape could have come from this recipe as it stands."""
    channels = shape[recipe.layout.index("c")] if len(shape) == len(recipe.layout) and "c" in recipe.layout else None
    return channels is not None and channels in ((3, 4) if recipe.color[:3] in ("rgb", "bgr") else (1,))


def _reshaped(tensor: Tensor, shape: tuple[int, ...] | None) -> tuple[Tensor, bool]:
    """The tensor in `--shape`, which may also be the shape of each row. The flag says that it was."""
    if shape is None or shape == tensor.shape:
        return tensor, False
    if fitted := fit_shape(shape, tensor.size):
        return tensor.reshaped(fitted), False
    if len(tensor.shape) > 1 and math.prod(tensor.shape[1:]) == math.prod(shape):
        return tensor.reshaped((tensor.shape[0], *shape)), True
    raise ImgconvError(
        f"{tensor.origin} has {tensor.size} values in shape {tensor.shape}, but --shape "
        f"{','.join(map(str, shape))} needs {'a multiple of ' if -1 in shape else ''}{abs(math.prod(shape))}."
    )


def _fold(tensor: Tensor) -> tuple[int, ...] | None:
    """A flat buffer as a square picture, if it has the size of one."""
    for channels in (3, 1):
        side = math.isqrt(tensor.size // channels)
        if side > 3 and channels * side * side == tensor.size:
            if channels == 1:
                return side, side
            values = tensor.flat(0, min(tensor.size, _PEEK))
            interleaved = _roughness(values[3:], values[:-3]) < _roughness(values[2:], values[:-2])
            return (side, side, 3) if interleaved else (3, side, side)
    return None


def _roughness(one: Array, other: Array) -> float:
    with np.errstate(all="ignore"):
        steps = np.abs(one.astype(np.float64) - other.astype(np.float64))
    return float(steps[np.isfinite(steps)].sum() / max(steps.size, 1))


def _guess(tensor: Tensor, options: ViewOptions, per_row: bool) -> str:
    shape, rank = tensor.shape, len(tensor.shape)
    if not 2 <= rank <= 5:
        raise ImgconvError(
            f"{tensor.origin} has shape {shape}, which is no picture's. Give one with --shape, such as 3,224,224."
        )
    if rank == 2:
        return "hw"
    if rank == 3 and per_row:
        return "nhw"
    lengths = shape[-3:] if rank < 5 else (shape[1], *shape[3:]) if shape[3] == shape[4] else (shape[1], 0, shape[4])
    last = _channels_come_last(tensor, lengths, options)
    if rank > 3:
        return layouts.resolve("channels_last" if last else "channels_first", rank)
    if last:
        return "hwc"
    if tensor.dtype.kind == "i" and not options.color and looks_like_labels(tensor.flat(0, min(tensor.size, _PEEK))):
        return "nhw"
    scores = options.argmax and tensor.dtype.kind not in "iub"
    return "chw" if scores or (shape[0] in _COLOR_COUNTS and options.color not in ("gray", "index")) else "nhw"


def _channels_come_last(tensor: Tensor, lengths: tuple[int, ...], options: ViewOptions) -> bool:
    first, middle, last = lengths
    named = options.color or (options.recipe and options.recipe.color) or ""
    counts = (len(named),) if named[:3] in ("rgb", "bgr") else _COLOR_COUNTS
    batch_of_planes = len(tensor.shape) == 3
    if (first in counts) != (last in counts):
        # A filter bank such as (64, 32, 3, 3) ends in two equal lengths, which are its height and width.
        return last in counts and (middle != last or batch_of_planes or bool(named))
    if first in counts and options.recipe and first == last:
        return layouts.is_channels_last(options.recipe.layout)
    if (first == middle) != (middle == last):
        return first == middle and not (batch_of_planes and 4 < last < 2 * first and 2 * last > first)
    if first in counts:
        return last == 3 and first != 3
    if batch_of_planes or (4 * min(first, last) <= max(first, last) and min(first, last) <= 8):
        return 4 * last <= min(first, middle or first) and (last <= 8 or options.argmax)
    # Neighbouring pixels are more alike than neighbouring channels.
    size = math.prod(tensor.shape[1:])
    if not tensor.size or size > _PEEK or min(first, last) < 2:
        return 2 * last < first
    sample = tensor.flat(0, size).reshape(tensor.shape[1:])
    along_first, along_last = (
        _roughness(sample[1:], sample[:-1]),
        _roughness(sample[..., 1:], sample[..., :-1]),
    )
    return along_last > 1.2 * along_first or (along_last * 1.2 > along_first and 2 * last < first)
