"""One tensor against another: how far apart they are, and why."""

import math
from dataclasses import replace

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.containers.tensor import Tensor, fit_shape
from imgconv.core import notation
from imgconv.core.errors import counted
from imgconv.core.layouts import ImageShape
from imgconv.core.page import is_float
from imgconv.diagnose.causes.cause import Mismatch, Normalisation
from imgconv.diagnose.causes.channels import lost_channels
from imgconv.diagnose.causes.rules import diagnose
from imgconv.diagnose.difference import Comparison, Difference
from imgconv.diagnose.gap import Gap, Tolerance, measure_gap
from imgconv.diagnose.measures import roughness
from imgconv.view.options import ViewOptions

_FEW_CLASSES = 16
_MOST_CLASSES = 1 << 20


def frames_of(tensor: Tensor, view: ViewOptions) -> Frames:
    """A vector, a scalar or a tensor of very many axes is one row of values."""
    if view.shape and len(view.shape) == 1 and not view.layout:
        tensor, view = tensor.reshaped(fit_shape(view.shape, tensor.size) or tensor.shape), replace(view, shape=None)
    is_described = view.shape or view.layout or view.recipe or (tensor.manifest and tensor.manifest.recipe)
    if len(tensor.shape) in range(2, 6) or is_described:
        return view.frames(tensor)
    return Frames(tensor, "flat", 1, ImageShape(1, 1, 1, tensor.size), guessed=True)


def is_one_row(frames: Frames) -> bool:
    """Whether `frames_of` found no axes."""
    return frames.layout == "flat" and frames.guessed


def framed_alike(a: Frames, b: Frames, select: str | None) -> tuple[Frames, Frames]:
    # Causes are looked for in the order of memory, in which Keras' filters are no run of samples.
    a, b = (ViewOptions(layout="nchw").frames(side.tensor) if side.layout == "hwio" else side for side in (a, b))
    if a.tensor.shape == b.tensor.shape:  # one reading of the axes serves both, and a guess gives way
        lead = b if a.guessed and not b.guessed else a
        a, b = (replace(lead, tensor=side.tensor) if side.guessed else side for side in (a, b))
    if select:
        a, b = (
            side.selected(notation.select("--select", select, side.count, "samples")) if side.count > 1 else side
            for side in (a, b)
        )
    return a, b


def normalisation_of(view: ViewOptions, *tensors: Tensor) -> Normalisation | None:
    """From the flags, or else the first manifest that has a mean or a std."""
    recipes = [tensor.manifest.recipe for tensor in tensors if tensor.manifest]
    for told in filter(None, (view, view.recipe, *recipes)):
        if told.mean or told.std:
            return Normalisation("the", told.mean or (0.0,), told.std or (1.0,))
    return None


def have_one_shape(a: Tensor, b: Tensor) -> bool:
    """Axes of length 1 do not count."""
    return [length for length in a.shape if length != 1] == [length for length in b.shape if length != 1]


@np.errstate(all="ignore")
def compare_pair(a: Frames, b: Frames, tolerance: Tolerance, normalisation: Normalisation | None = None) -> Comparison:
    one, other = a.tensor, b.tensor
    difference = Difference(False, total=one.size, shapes=[one.shape, other.shape])
    difference.dtypes = [one.dtype.name, other.dtype.name]
    samples, nonfinite = list(range(a.count)), 0
    if have_one_shape(one, other):
        gap = measure_gap(one, other, tolerance, max(a.count, 1))
        samples, nonfinite = np.flatnonzero(gap.samples).tolist(), gap.nonfinite
        _record(difference, gap, one.shape)
        difference.equal, difference.samples = tolerance.accepts(gap), samples if a.count > 1 else []
        difference.top1_agreement = top1_agreement(one, other)
        if one.shape != other.shape:
            difference.notes.append("the shapes differ only by axes of length 1, which were passed over")
    elif one.size != other.size:
        difference.notes.append(_size_note(a, b))
    if samples and not difference.equal:
        rule = lost_channels if difference.differing == nonfinite else diagnose
        causes, suspicions = rule(Mismatch(a, b, samples, normalisation))
        difference.causes, difference.explanations = [cause.name for cause in causes], [c.words for c in causes]
        difference.notes += suspicions
    if difference.causes == ["precision"] and difference.max_abs and not nonfinite:
        difference.atol = _rounded_up(difference.max_abs)
        difference.explanations[0] += f" --atol {difference.atol:g} accepts it."
    return Comparison(difference, a, b)


def _record(difference: Difference, gap: Gap, shape: tuple[int, ...]) -> None:
    difference.differing, difference.cosine = gap.differing, gap.cosine
    difference.max_abs, difference.mean_abs = gap.max_abs, gap.mean_abs
    difference.first, difference.worst = (
        None if at is None else tuple(map(int, np.unravel_index(at, shape))) for at in (gap.first, gap.worst)
    )
    if gap.nonfinite:
        difference.notes.append(f"a NaN or an infinity meets another value at {counted(gap.nonfinite, 'position')}")


def _rounded_up(number: float) -> float:
    """To one digit."""
    digit, exponent = f"{number:.15e}".split("e")
    return float(f"{math.floor(float(digit)) + 1}e{exponent}")


def _size_note(a: Frames, b: Frames) -> str:
    if a.image == b.image:
        return f"A has {counted(a.count, 'sample')} and B has {b.count:,}; --select compares some of them"
    is_flat = is_one_row(a) or is_one_row(b)
    if a.image.channels != b.image.channels and not is_flat:
        return f"A has {counted(a.image.channels, 'channel')} and B has {b.image.channels:,}"
    if is_flat or a.image.height == b.image.height == 1:
        return f"A has {counted(a.tensor.size, 'value')} and B has {b.tensor.size:,}"
    return f"A is {a.image.width}x{a.image.height} and B is {b.image.width}x{b.image.height}"


@np.errstate(all="ignore")
def top1_agreement(a: Tensor, b: Tensor) -> float | None:
    """None unless they seem to be class scores: rows of floats, in which neighbours are unlike."""
    lengths = [length for length in a.shape if length != 1]
    is_rows = len(lengths) == 1 or (len(lengths) == 2 and a.shape[0] == lengths[0])
    if not (is_rows and is_float(a.dtype) and a.size and lengths[-1] <= _MOST_CLASSES):
        return None
    classes = lengths[-1]
    is_smooth = classes > _FEW_CLASSES and roughness(a.flat(0, min(a.size, _MOST_CLASSES))[None, None]) < 0.7
    if is_smooth or (a.manifest and a.manifest.recipe):
        return None
    step = _MOST_CLASSES // classes * classes
    blocks = zip(a.blocks(step), b.blocks(step), strict=True)
    tops = ([side.astype(np.float64).reshape(-1, classes).argmax(axis=1) for side in pair] for pair in blocks)
    return sum(int(np.sum(ours == theirs)) for ours, theirs in tops) / (a.size // classes)
