"""One array's shape, statistics and values."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array
from imgconv.core.threads import ordered_map
from imgconv.diagnose.inspection import ArrayInfo, Statistics
from imgconv.diagnose.moments import Moments, measure
from imgconv.diagnose.oddities import Evidence, warnings_about
from imgconv.diagnose.pair import frames_of, is_one_row, normalisation_of
from imgconv.view import conventions
from imgconv.view.options import ViewOptions

_BINS = 16
_MOST_VALUES = 1_000_000


def describe(tensor: Tensor, view: ViewOptions, workers: int) -> ArrayInfo:
    size = tensor.size * tensor.dtype.itemsize
    info = ArrayInfo(name=tensor.name, shape=tensor.shape, dtype=str(tensor.dtype), file=tensor.origin, bytes=size)
    if not tensor.is_numeric:
        info.warnings += ["it holds pickled objects, which were not loaded"] if tensor.dtype.hasobject else []
        return info
    frames = frames_of(tensor, view)
    info.shape = frames.tensor.shape
    if not is_one_row(frames):
        info.layout, info.guessed = frames.layout, frames.guessed
    if frames.layout == "hwio":  # its samples are interleaved
        frames = replace(frames, tensor=Tensor.of(frames.tensor.whole().transpose(3, 2, 0, 1)), layout="nchw")
    if view.select:
        frames = frames.selected(notation.select("--select", view.select, frames.count, "samples"))
    if view.quantize:
        frames = replace(frames, tensor=frames.tensor.dequantized(*view.quantize))
    measured = measure(frames, partial(ordered_map, jobs=workers))
    vars(info).update(vars(_statistics(measured.moments.overall())[0]))
    info.channels = _statistics(measured.moments) if info.layout else []
    if info.min is not None and info.max is not None:
        info.histogram = _histogram(measured.spread, info.min, info.max)
        if info.layout:
            info.range = conventions.guess(frames.tensor.dtype, info.min, info.max, frames.probe(0)).name
    if manifest := tensor.manifest:
        info.class_counts = manifest.class_counts()
        if manifest.recipe:
            info.recipe, info.flags = manifest.recipe.to_json(), manifest.recipe.flags()
    info.warnings += warnings_about(Evidence(info, frames, measured, normalisation_of(view, tensor)))
    return info


def _statistics(moments: Moments) -> list[Statistics]:
    statistics = []
    columns = (moments.count, moments.low, moments.high, moments.mean, moments.std, moments.nan, moments.inf)
    for count, *values, nan, inf in zip(*(column.tolist() for column in columns), strict=True):
        low, high, mean, std = (value if count and math.isfinite(value) else None for value in values)
        statistics.append(Statistics(low, high, mean, std, nan, inf))
    return statistics


def _histogram(values: Array, low: float, high: float) -> list[int]:
    with np.errstate(all="ignore"):  # halved first, so that the widest floats do not overflow
        shares = (values / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    counts: list[int] = np.bincount((shares * _BINS).astype(int).clip(0, _BINS - 1), minlength=_BINS).tolist()
    return counts


def sliced(tensor: Tensor, text: str) -> Array:
    """NumPy's indexing, reading only the rows that it needs."""
    tensor = tensor.reshaped(tensor.shape or (1,))
    words = text.replace(" ", "").strip("[]").split(",")
    if "..." in words:
        at = words.index("...")
        words[at : at + 1] = [":"] * (len(tensor.shape) - len(words) + 1)
    parts = notation.subscripts(notation.selection("--values", words))
    if len(parts) > len(tensor.shape):
        raise ImgconvError(f"--values {text} has {len(parts)} parts, but the shape is {tensor.shape}.")
    try:
        shape = np.broadcast_to(0, tensor.shape)[tuple(parts)].shape
    except IndexError as error:
        raise ImgconvError(f"--values {text}: {error}.") from None
    if math.prod(shape) > _MOST_VALUES:
        raise ImgconvError(f"--values {text} is {math.prod(shape):,} numbers, past the limit of {_MOST_VALUES:,}.")
    rows = range(tensor.shape[0])[parts[0]]
    picked = [tensor.rows(row, row + 1)[(0, *parts[1:])].copy() for row in ([rows] if isinstance(rows, int) else rows)]
    values = np.array(picked, tensor.dtype).reshape(shape)
    return values.astype(np.float32) if tensor.dtype.name == "bfloat16" else values
