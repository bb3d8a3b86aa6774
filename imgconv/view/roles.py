"""Of several inputs to one mosaic, which are pictures and which are maps, and which flags are meant for which."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgconv.containers.axes import looks_like_labels
from imgconv.containers.frames import Frames
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, listed
from imgconv.core.page import Array, is_float
from imgconv.view import conventions, levels
from imgconv.view.options import ViewOptions
from imgconv.view.series import Series
from imgconv.view.subject import COLOR_ORDERS, describe
from imgconv.view.thumbnails import ImageSeries

MAP_FLAGS = ("cmap", "argmax")
PICTURE_FLAGS = ("color", "mean", "std", "recipe", "composite")
SCALE_FLAGS = ("range", "scope")

_UNSET = ViewOptions()
_FEW_LEVELS = 32


class Specimen(NamedTuple):
    """An input's first sample, and the flags that it was given."""

    frames: Frames
    probe: Array
    view: ViewOptions

    @classmethod
    def of(cls, tensor: Tensor, view: ViewOptions) -> "Specimen":
        frames = replace(view, color=None).frames(tensor.numeric())
        if not tensor.size:
            raise ImgconvError(f"{tensor.origin} is empty: its shape is {tensor.shape}.")
        return cls(frames, frames.probe(0).astype(np.float64), view)

    @property
    def is_grey(self) -> bool:
        return self.frames.image.channels == 1

    @property
    def wants_classes(self) -> bool:
        return self.view.argmax or self.view.cmap == "labels"

    @property
    def is_eight_bit(self) -> bool:
        """Whether it has the many levels of an 8-bit photo, however they were scaled."""
        manifest = self.frames.tensor.manifest
        if manifest and manifest.whites:
            return manifest.whites[0] == 255
        return _FEW_LEVELS < len(np.unique(self.probe)) <= min(256, 0.9 * self.probe.size)

    @property
    def is_shaded(self) -> bool:
        """As a map, whether it has a range rather than classes."""
        has_numbers = is_float(self.frames.tensor.dtype) or self.view.cmap is not None
        return has_numbers and not self.wants_classes and self.view.color != "index"


def masks_are_maps(specimen: Specimen) -> bool | None:
    manifest = specimen.frames.tensor.manifest
    is_mask = manifest and manifest.recipe and manifest.recipe.color == "index"
    return False if is_mask or (specimen.is_grey and specimen.view.color == "index") else None


def grey_under_a_colour_map_is_a_map(specimen: Specimen) -> bool | None:
    return False if specimen.is_grey and specimen.view.cmap and not specimen.wants_classes else None


def converted_images_are_pictures(specimen: Specimen) -> bool | None:
    manifest = specimen.frames.tensor.manifest
    return True if manifest and manifest.recipe else None


def odd_channel_counts_are_maps(specimen: Specimen) -> bool | None:
    return None if specimen.frames.image.channels in (1, 3, 4) else False


def grey_photo_beside_classes(specimen: Specimen) -> bool | None:
    """Classes have few values and scores are all different. A photo has many, and repeats them."""
    if not specimen.is_grey:
        return None
    count = len(np.unique(specimen.probe))
    may_be_scores = specimen.view.argmax and is_float(specimen.frames.tensor.dtype)
    return specimen.wants_classes and count > _FEW_LEVELS and not (may_be_scores and count >= 0.9 * specimen.probe.size)


def probabilities_are_maps(specimen: Specimen) -> bool | None:
    return False if specimen.wants_classes and np.allclose(specimen.probe.sum(axis=0), 1, atol=0.01) else None


def logits_fit_no_convention(specimen: Specimen) -> bool | None:
    if not specimen.view.argmax or specimen.view.mean or specimen.view.recipe:
        return None
    convention = conventions.guess(specimen.frames.tensor.dtype, *levels.extremes([specimen.probe]), specimen.probe)
    return None if convention.span else False


RULES: tuple[Callable[[Specimen], bool | None], ...] = (
    masks_are_maps,
    grey_under_a_colour_map_is_a_map,
    converted_images_are_pictures,
    odd_channel_counts_are_maps,
    grey_photo_beside_classes,
    probabilities_are_maps,
    logits_fit_no_convention,
)
"""The first with an answer says whether an input is a picture. With none, it is."""


def assign(inputs: list[Series], notes: list[str]) -> list[Series]:
    """Leave each input only the flags that are meant for it, and give the maps among them."""
    tensors = [series.specimen() for series in inputs]
    _share_axes(inputs, tensors)
    for series, tensor in zip(inputs, tensors, strict=True):
        _spot_mask_files(series, tensor, notes)
    specimens = {series: Specimen.of(tensor, series.view) for series, tensor in zip(inputs, tensors, strict=True)}
    maps = _maps(specimens)
    pictures = [series for series in inputs if series not in maps]
    if maps and pictures:
        if any(series.view.cmap or series.view.argmax for series in pictures):
            names = [series.path or specimens[series].frames.tensor.origin for series in pictures]
            notes.append(f"took {listed(names)} for pictures, which --argmax and --cmap leave as they are")
        divide_flags(pictures, {series: specimens[series] for series in maps})
    return maps


def divide_flags(pictures: list[Series], maps: dict[Series, Specimen]) -> None:
    """A range is for the maps that have one, and `--channels` for those with several. Else both go to the pictures."""
    is_mixing = any(mixes_channels(series.view) for series in pictures)
    for series in pictures:
        drop(series, *MAP_FLAGS)
        if any(specimen.is_shaded for specimen in maps.values()):
            drop(series, *SCALE_FLAGS)
        if not is_mixing and not all(specimen.is_grey for specimen in maps.values()):
            drop(series, "channels")
    for series, specimen in maps.items():
        if not specimen.is_shaded:
            drop(series, *SCALE_FLAGS)
        if specimen.is_grey or is_mixing:
            drop(series, "channels")
        drop(series, *(flag for flag in PICTURE_FLAGS if getattr(series.view, flag) != "index"))


def mixes_channels(view: ViewOptions) -> bool:
    """Whether `--channels` picks the bands of a colour picture."""
    return bool(view.composite) or view.color in COLOR_ORDERS


def share_projection(inputs: list[Series]) -> None:
    """Beside a stack, a flat input keeps its samples, so that each stays with its own picture."""
    folded = {series: _folded(series) for series in inputs if series.view.project}
    if {"planes", "channels"} & set(folded.values()):
        for series, axis in folded.items():
            if axis in ("samples", None):
                drop(series, "project")


def _folded(series: Series) -> str | None:
    try:
        return describe(series.specimen(), series.view).projected
    except ImgconvError:  # it has nothing to fold, or a fault that drawing it reports
        return None


def drop(series: Series, *flags: str) -> None:
    """A file's own flags stay."""
    series.view = replace(
        series.view, **{flag: getattr(_UNSET, flag) for flag in flags if flag not in series.own_flags}
    )


def _maps(specimens: dict[Series, Specimen]) -> list[Series]:
    first, *rest = specimens
    maps = [series for series in specimens if series.own_flags & {*MAP_FLAGS} or not is_picture(specimens[series])]
    if not maps and first.view.argmax:
        return rest
    bands_lead = len(maps) == len(specimens) and mixes_channels(first.view) and not specimens[first].is_grey
    picture_leads = bands_lead or _grey_photo_leads(list(specimens.values()))
    if first in maps and not first.own_flags & {*MAP_FLAGS} and picture_leads:
        maps.remove(first)
    return maps


def is_picture(specimen: Specimen) -> bool:
    return next((answer for rule in RULES if (answer := rule(specimen)) is not None), True)


def _grey_photo_leads(specimens: list[Specimen]) -> bool:
    """A scan before its maps has 8-bit levels and they have not. A truth before one prediction has its scale."""
    first, *rest = specimens
    if not first.is_grey or not first.is_eight_bit or any(specimen.is_eight_bit for specimen in rest):
        return False
    own, other = (np.ptp(levels.extremes([specimen.probe])) for specimen in (first, rest[0]))
    return len(rest) > 1 or first.frames.tensor.manifest is not None or not own / 10 < other < own * 10


def _share_axes(inputs: list[Series], tensors: list[Tensor]) -> None:
    """`--layout` and `--shape` are for the inputs that they fit, unless they would wreck a colour picture."""
    told = [_frames(tensor, series.view) for series, tensor in zip(inputs, tensors, strict=True)]
    unaided = [_frames(tensor, _UNSET) for tensor in tensors]
    takes = [
        bool(frames) and (_has_colors(frames) or not _has_colors(own))
        for frames, own in zip(told, unaided, strict=True)
    ]
    if not any(takes):
        takes = [frames is not None for frames in told]
    for series, taken in zip(inputs, takes, strict=True):
        if any(takes) and not taken:
            drop(series, "layout", "shape")
    # Beside a batch of three or four, (3, H, W) is that many masks rather than one colour picture.
    final = [_frames(tensor, series.view) for series, tensor in zip(inputs, tensors, strict=True)]
    counts = {frames.count for frames in final if frames and frames.count > 1}
    for series, frames in zip(inputs, final, strict=True):
        if frames and frames.guessed and frames.layout == "chw" and frames.image.channels in counts:
            series.view = replace(series.view, layout="nhw")


def _frames(tensor: Tensor, view: ViewOptions) -> Frames | None:
    try:
        return replace(view, color=None).frames(tensor) if tensor.size else None
    except ImgconvError:
        return None


def _has_colors(frames: Frames | None) -> bool:
    return frames is not None and frames.image.channels in (3, 4)


def _spot_mask_files(series: Series, tensor: Tensor, notes: list[str]) -> None:
    view = series.view
    if isinstance(series, ImageSeries) and tensor.shape[-1] == 1 and view.cmap in (None, "labels") and not view.color:
        values = tensor.whole()
        if looks_like_labels(values) or (values.dtype.kind in "iub" and values.max() <= 1):
            series.view = replace(view, color="index")
            notes.append(f"{series.path or tensor.origin}: assumed class indices (--cmap gray shows them as numbers)")
