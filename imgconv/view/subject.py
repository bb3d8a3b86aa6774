"""A tensor that is to be drawn: its samples, and what the flags and its manifest say about their channels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.containers.manifest import Manifest
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import ImgconvError, UsageError, counted
from imgconv.core.page import Array
from imgconv.recipe import Recipe
from imgconv.transform.inverse import Normalisation
from imgconv.view.levels import Percentiles, Span
from imgconv.view.options import ViewOptions

COLOR_ORDERS = ("rgb", "bgr", "rgba", "bgra")


@dataclass(eq=False)
class Subject:
    """`describe` fills in the axes and channels. `interpret` then settles what the numbers mean."""

    frames: Frames
    options: ViewOptions
    manifest: Manifest | None
    recipe: Recipe | None
    color: str | None
    channels: Sequence[int]
    """Those that are drawn."""
    samples: Sequence[int] = ()
    """Those that are drawn, or that are projected into one picture."""
    depth: int = 8
    """Bits per channel of its pictures."""
    apart: bool = False
    """Whether each channel is a picture of its own."""
    projected: str | None = None
    """What `--project` folds: planes, channels or samples."""
    is_labels: bool = False
    threshold: float | None = None
    """Under `--argmax`, where a single score turns into class 1."""
    normalisation: Normalisation = field(default_factory=Normalisation)
    spans: tuple[Span, ...] | None = None
    """One, or one for each drawn channel. None leaves it to each sample's own record in the manifest."""
    own_range: str | Percentiles | None = None
    """Under `--scope each`, how each picture finds its span."""
    is_measured: bool = False
    """Whether the spans come from the data rather than from a convention."""
    guesses: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def origin(self) -> str:
        return self.frames.tensor.origin

    @property
    def notes(self) -> list[str]:
        assumed = [f"{self.origin}: assumed {', '.join(self.guesses)}"] if self.guesses else []
        return [*self.frames.tensor.notes, *assumed, *self.remarks]

    @property
    def has_scores(self) -> bool:
        return self.options.argmax and len(self.channels) > 1

    @property
    def holds_indices(self) -> bool:
        """Whether the stored numbers are themselves classes, which must never be averaged."""
        return self.is_labels and not self.has_scores and self.threshold is None

    @property
    def is_color(self) -> bool:
        """Whether the channels are red, green, blue and perhaps alpha."""
        mixed = self.has_scores or self.options.composite or self.projected == "channels"
        return len(self.channels) > 1 and not self.apart and not mixed

    @property
    def drawn(self) -> Sequence[int]:
        """The samples to ask `values` for."""
        return self.samples[:1] if self.projected == "samples" else self.samples

    @property
    def per_sample(self) -> int:
        planes = 1 if self.projected == "planes" else self.frames.image.depth
        return planes * (len(self.channels) if self.apart else 1)

    @property
    def work(self) -> Any:
        """A float type that holds the numbers exactly enough."""
        narrow = self.depth != 16 and np.can_cast(self.frames.tensor.dtype, np.float32)
        return np.float32 if narrow else np.float64

    @property
    def loses_depth(self) -> bool:
        dtype = self.frames.tensor.dtype
        is_deep = (self.white(self.samples[0]) or 0) > 255 or dtype == np.uint16
        return (
            is_deep
            and self.depth == 8
            and dtype.itemsize > 1
            and not (self.is_labels or self.options.has_ramp or self.options.composite)
        )

    def page_tag(self, sample: int) -> str:
        pages = self.manifest.pages if self.manifest and self.projected != "samples" else None
        return f"_p{pages[sample]}" if pages else ""

    def white(self, sample: int) -> float | None:
        """Under `--range native`, each image kept the white of its own file."""
        return self.manifest.whites[sample] if self.manifest and self.color != "index" else None

    def spans_of(self, sample: int) -> tuple[Span, ...]:
        if self.spans:
            return self.spans
        if self.manifest and self.manifest.input_ranges and (recorded := self.manifest.input_ranges[sample]):
            return tuple(self.of_drawn_channels(tuple(map(tuple, recorded))))
        return ((0.0, self.white(sample) or 1.0),)

    def of_drawn_channels(self, numbers: Any) -> Any:
        """Of something that is given once or for every stored channel, the part for the drawn ones."""
        if numbers is None or len(numbers) != self.frames.image.channels:
            return numbers
        return (
            numbers[list(self.channels)]
            if isinstance(numbers, np.ndarray)
            else tuple(numbers[c] for c in self.channels)
        )

    def stored(self, sample: int) -> Array:
        """The drawn channels as they are in the file, C x D x H x W."""
        planes = self.frames.planes(sample)
        return planes if self.channels == range(len(planes)) else planes[list(self.channels)]

    def values(self, sample: int) -> Array:
        """A new C x D x H x W array of floats: normalisation undone, and projected."""
        if self.projected is None:
            return self._undone(sample)
        is_max = self.options.project == "max" or self.holds_indices
        if self.projected == "samples":
            folded = reduce(np.maximum if is_max else np.add, map(self._undone, self.samples))
            return folded if is_max else folded / len(self.samples)
        axis = 1 if self.projected == "planes" else 0
        return np.asarray((np.max if is_max else np.mean)(self._undone(sample), axis=axis, keepdims=True))

    def _undone(self, sample: int) -> Array:
        mean, std, bias = map(self.of_drawn_channels, self.normalisation[:3])
        with np.errstate(all="ignore"):
            return self.normalisation._replace(mean=mean, std=std, bias=bias).undo(self.stored(sample), self.work)


def describe(tensor: Tensor, options: ViewOptions) -> Subject:
    """Flags beat the manifest, and the manifest beats a guess."""
    if not tensor.numeric().size:
        raise ImgconvError(f"{tensor.origin} is empty: its shape is {tensor.shape}.")
    if options.composite and (options.cmap or options.argmax or options.depth != 8):
        raise UsageError("--composite gives 8-bit colours of its own, so leave out --cmap, --argmax and --depth.")
    frames, manifest = options.frames(tensor), tensor.manifest
    recipe = options.recipe or (manifest.recipe if manifest else None)
    if manifest and len(manifest.whites) != frames.count:
        manifest = None  # other flags have cut the samples another way, so its names do not apply
    channels = notation.select("--channels", options.channels, frames.image.channels, f"channels of {tensor.origin}")
    color = options.color or (recipe.color if recipe else None)
    subject = Subject(frames, options, manifest, recipe, color, channels, range(frames.count), options.depth)
    _check_channel_count(subject)
    subject.apart = _is_drawn_apart(subject)
    if options.project:
        _project(subject)
    if subject.is_color and not options.color and recipe and recipe.pages in ("channels", "axes"):
        subject.remarks.append(
            f"drew the stacked pages of {subject.origin} as red, green and blue; --color gray draws each on its own"
        )
    unasked = options.cmap is None and options.range == "auto" and not options.composite
    subject.is_labels = options.cmap == "labels" or (unasked and (options.argmax or color == "index"))
    if frames.tensor.shape != tensor.shape and not options.shape:
        subject.guesses.append(f"shape {frames.tensor.shape} (--shape)")
    if frames.guessed:
        subject.guesses.append(f"layout {frames.layout} (--layout)")
        subject.remarks += _other_readings(frames)
    return subject


def _check_channel_count(subject: Subject) -> None:
    options, count, frames = subject.options, len(subject.channels), subject.frames
    these = f"{counted(count, 'channel')} of {subject.origin} {frames.tensor.shape} as {frames.layout}"
    if options.color in COLOR_ORDERS and count not in (3, 4):
        raise ImgconvError(f"--color {options.color} does not fit {these}. Check --layout.")
    if options.composite and len(options.composite) != count:
        raise ImgconvError(
            f"--composite has {counted(len(options.composite), 'colour')} for {these}. "
            "Give one for each, pick some with --channels, or check --layout."
        )
    if isinstance(options.range, tuple) and len(options.range) not in (1, count):
        raise ImgconvError(f"--range has {len(options.range)} pairs for {these}. Give one, or one for each.")


def _is_drawn_apart(subject: Subject) -> bool:
    options, count = subject.options, len(subject.channels)
    if count == 1 or options.argmax or options.composite:
        return False
    if count not in (3, 4) or options.cmap or options.color in ("gray", "index"):
        return True
    if options.color in COLOR_ORDERS:
        return False
    return bool(options.channels) or (count == 4 and _lacks_alpha(subject))


def _lacks_alpha(subject: Subject) -> bool:
    """Format version 1 does not record it, but stacked pages and picked bands are always data."""
    if subject.manifest and subject.manifest.alpha is not None:
        return not subject.manifest.alpha
    recipe = subject.recipe
    return bool(
        recipe and recipe.color not in COLOR_ORDERS and (recipe.pages in ("channels", "axes") or recipe.channels)
    )


def _project(subject: Subject) -> None:
    frames, count = subject.frames, len(subject.channels)
    if frames.image.depth > 1:
        subject.projected = "planes"
    elif subject.apart:
        subject.projected, subject.apart = "channels", False
        subject.remarks.append(f"{subject.origin} has no depth axis, so --project folds its {count} channels")
    elif frames.count > 1:
        subject.projected = "samples"
    else:
        raise ImgconvError(f"{subject.origin} is one picture as {frames.layout}, so --project has nothing to fold.")


def _is_rough(frames: Frames) -> bool:
    """Neighbouring weights are no more alike than any two. Neighbouring pixels are."""
    plane = frames.planes(0)[0, 0].astype(np.float64)
    with np.errstate(all="ignore"):
        return plane.shape[1] < 2 or bool(np.diff(plane).std() > plane.std())


def _other_readings(frames: Frames) -> list[str]:
    """Common shapes that no rule can tell from the guessed layout."""
    shape, side = frames.tensor.shape, round(frames.tensor.shape[-1] ** 0.5)
    if len(shape) == 2 and side > 7 and side * side == shape[1] != shape[0]:
        return [f"if each row is a picture, add --shape -1,{side},{side}"]
    if frames.layout == "nchw" and shape[0] == shape[1] in (3, 5, 7) and _is_rough(frames):
        return ["if these are Keras filters (height, width, inputs, outputs), add --layout hwio"]
    if frames.layout == "ncdhw" and shape[2] in (1, 3) and shape[1] != 3:
        return [f"if the axes are N, T, C, H, W, add --shape -1,{notation.spell(shape[2:])}"]
    return []
