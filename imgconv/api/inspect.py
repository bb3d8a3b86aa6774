"""`imgconv.inspect`: what is in a tensor or an image folder, and whether it is what was expected."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import choose
from imgconv.core import choices, notation
from imgconv.core.errors import ImgconvError, UsageError, counted, listed
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array, is_float
from imgconv.core.threads import ordered_map, worker_count
from imgconv.diagnose.moments import Measured, Moments, measure
from imgconv.diagnose.survey import Survey, survey
from imgconv.view import levels
from imgconv.view.axes import Frames, find_axes
from imgconv.view.options import ViewOptions
from imgconv.view.reading import Reading, is_path
from imgconv.view.viewer import Tally, Viewer

if TYPE_CHECKING:
    from imgconv.view.mosaic import Sheet

_LARGEST_THUMBNAIL = 1 << 24
_BINS = 16
_MOST_WORKERS = 8
_MOST_VALUES = 1_000_000


@dataclass
class Statistics:
    """Over the finite values. None where there is no such value."""

    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    nan: int = 0
    inf: int = 0


@dataclass(kw_only=True)
class ArrayInfo(Statistics):
    """An entry of `arrays` in `imgconv inspect --json`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    layout: str | None = None
    channels: list[Statistics] = field(default_factory=list)
    file: str = ""
    bytes: int = 0
    range: str | None = None
    """The convention that the values seem to follow."""
    guessed: bool = False
    histogram: list[int] = field(default_factory=list)
    """Counts in equal bins from min to max, of up to 131,072 evenly spread values."""
    recipe: dict[str, Any] | None = None
    flags: list[str] | None = None
    class_counts: dict[str, int] | None = None
    warnings: list[str] = field(default_factory=list)
    values: Any = None


@dataclass
class Inspection:
    """The fields of `imgconv inspect --json`."""

    arrays: list[ArrayInfo] = field(default_factory=list)
    folders: list[Survey] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """The expectations that were not met."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Expectations:
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    range: tuple[float, float] | None = None
    finite: bool = False

    @classmethod
    def parse(cls, shape: Any, dtype: Any, range: Any, finite: bool) -> "Expectations":
        return cls(
            None if shape is None else notation.shape("--expect-shape", shape),
            None if dtype is None else notation.word("--expect-dtype", dtype, choices.STORED_DTYPES),
            None if range is None else notation.span("--expect-range", range),
            finite,
        )

    def failures(self, info: ArrayInfo, dtype: np.dtype[Any]) -> list[str]:
        found = []
        if self.shape and (
            len(self.shape) != len(info.shape)
            or any(w not in (-1, n) for w, n in zip(self.shape, info.shape, strict=True))
        ):
            found.append(f"expected shape {self.shape}, but it is {info.shape}")
        if self.dtype and self.dtype != info.dtype:
            found.append(f"expected dtype {self.dtype}, but it is {info.dtype}")
        if (self.range or (self.finite and dtype.kind == "c")) and dtype.kind not in "buif" and not is_float(dtype):
            found.append(f"expected real numbers, but it holds {info.dtype}")
        elif self.range:
            # In the array's own type, so that a float32 0.1 is not above a limit of 0.1.
            with np.errstate(over="ignore"):
                low, high = np.array(self.range).astype(dtype).astype(float) if is_float(dtype) else self.range
            if info.min is not None and info.max is not None and not low <= info.min <= info.max <= high:
                wanted = notation.spell(self.range, ":")
                found.append(f"expected range {wanted}, but its values span {info.min:.7g}:{info.max:.7g}")
        if (self.finite or self.range) and (info.nan or info.inf):
            found.append(f"expected finite values, but it has {info.nan:,} NaN and {info.inf:,} infinite")
        return [f"{info.file}: {failure}" for failure in found]


def inspect(
    path_or_array: Any,
    *,
    stats: bool = False,
    values: str | None = None,
    expect_shape: Any = None,
    expect_dtype: Any = None,
    expect_range: Any = None,
    expect_finite: bool = False,
    jobs: int | None = None,
    **reading: Any,
) -> Inspection:
    """Describe an array, a tensor file, an image folder, or a list of paths.

    The keywords are the flags of `imgconv inspect`. An expectation that is not met goes in `failures`.
    """
    expected = Expectations.parse(expect_shape, expect_dtype, expect_range, expect_finite)
    several = isinstance(path_or_array, list | tuple) and path_or_array and all(map(is_path, path_or_array))
    sources = list(path_or_array) if several else [path_or_array]
    return examine(sources, Reading.parse(**reading), expected, stats, values, jobs)[0]


def examine(
    sources: list[Any],
    how: Reading,
    expected: Expectations,
    stats: bool = False,
    values: str | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> tuple[Inspection, list[Tensor]]:
    """The findings, and the tensor behind each entry of `arrays`."""
    found, tensors = Inspection(), []
    images = [os.fspath(source) for source in sources if how.is_images(source)]
    if images and (expected != Expectations() or values):
        raise UsageError(f"--values and the --expect flags are for tensors, but {images[0]} holds images.")
    for source in sources:
        if is_path(source) and os.fspath(source) in images:
            continue
        arrays = how.arrays(source)
        # Flags speak of a file's main array; its labels and names are only described.
        main = (
            arrays
            if len(arrays) < 2 or os.path.isdir(source)
            else _main(arrays, source, expected != Expectations() or bool(values))
        )
        for tensor in main if values else arrays:
            is_main = any(tensor is other for other in main)
            if tensor.dtype.hasobject and len(arrays) == 1:
                tensor.numeric()
            info = _describe(tensor, how.view if is_main else ViewOptions(), jobs)
            if values:
                info.values = _slice(tensor.reshaped(info.shape), values).tolist()
            gate = expected if is_main else Expectations(finite=expected.finite)
            found.failures += gate.failures(info, tensor.dtype)
            found.arrays.append(info)
            found.notes += [note for note in tensor.notes if note not in found.notes]
            tensors.append(tensor)
    if images:
        found.folders.append(survey(images, stats, jobs, progress))
    return found, tensors


def _main(arrays: list[Tensor], source: Any, needed: bool) -> list[Tensor]:
    try:
        return [choose(arrays, None, source)]
    except ImgconvError:
        if needed:
            raise
        return []


def _describe(tensor: Tensor, view: ViewOptions, jobs: int | None) -> ArrayInfo:
    info = ArrayInfo(
        name=tensor.name,
        shape=tensor.shape,
        dtype=str(tensor.dtype),
        file=tensor.origin,
        bytes=tensor.size * tensor.dtype.itemsize,
    )
    if not tensor.is_numeric:
        info.warnings += ["it holds pickled objects, which were not loaded"] if tensor.dtype.hasobject else []
        return info
    frames = Frames(tensor, "flat", 1, ImageShape(1, 1, 1, tensor.size))
    if (
        len(tensor.shape) in range(2, 6)
        or view.shape
        or view.layout
        or view.recipe
        or (tensor.manifest and tensor.manifest.recipe)
    ):
        frames = find_axes(tensor, view)
        info.layout, info.guessed, info.shape = frames.layout, frames.guessed, frames.tensor.shape
    if view.select:
        frames = frames.selected(notation.select("--select", view.select, frames.count, "samples"))
    if view.quantize:
        frames = replace(frames, tensor=frames.tensor.dequantized(*view.quantize))
    measured = measure(frames, partial(ordered_map, jobs=min(worker_count(jobs), _MOST_WORKERS)))
    vars(info).update(vars(_statistics(measured.moments.overall())[0]))
    info.channels = _statistics(measured.moments) if info.layout else []
    if info.min is not None and info.max is not None:
        with np.errstate(all="ignore"):
            share = (measured.spread / 2 - info.min / 2) / ((info.max / 2 - info.min / 2) or 1)
        info.histogram = np.bincount((share * _BINS).astype(int).clip(0, _BINS - 1), minlength=_BINS).tolist()
        if info.layout:
            info.range = levels.guess(frames.tensor.dtype, info.min, info.max, frames.probe(0)).name
    if manifest := tensor.manifest:
        info.class_counts = manifest.class_counts()
        if manifest.recipe:
            info.recipe, info.flags = manifest.recipe.to_json(), manifest.recipe.flags()
    info.warnings += _warnings(info, measured, frames)
    return info


def _statistics(moments: Moments) -> list[Statistics]:
    columns = (moments.count, moments.low, moments.high, moments.mean, moments.std, moments.nan, moments.inf)
    return [
        Statistics(*(value if count and math.isfinite(value) else None for value in values), nan, inf)  # type: ignore[call-arg,arg-type,misc,unused-ignore]
        for count, *values, nan, inf in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _warnings(info: ArrayInfo, measured: Measured, frames: Frames) -> list[str]:
    found = []
    if not frames.tensor.size:
        return ["it is empty"]
    if info.nan or info.inf:
        found.append(f"it has {info.nan:,} NaN and {info.inf:,} infinite values")
    if info.min is None or info.max is None or frames.tensor.size == 1:
        return found
    if info.min == info.max:
        return [
            *found,
            "it is all zeros" if info.max == 0 else f"it is constant: every value is {info.max:g}",
        ]
    if constant := np.flatnonzero(measured.constant).tolist():
        found.append(f"{counted(len(constant), 'constant sample')}, all one value: {listed(constant)}")
    _, firsts, places = np.unique(measured.marks, return_index=True, return_inverse=True)
    copies = np.flatnonzero((firsts[places] != np.arange(len(places))) & ~measured.constant).tolist()
    if copies:
        pairs = [f"{copy} = {firsts[places[copy]]}" for copy in copies[:5]]
        found.append(f"{counted(len(copies), 'duplicate sample')}: {listed(pairs)}{', ...' * (len(copies) > 5)}")
    dead = [index for index, own in enumerate(info.channels) if own.min == own.max]
    opaque = len(info.channels) == 4 and dead == [3] and (info.channels[3].max or 0) >= info.max
    if dead and not opaque:
        found.append(f"{counted(len(dead), 'dead channel')}, constant throughout: {listed(dead)}")
    if is_float(frames.tensor.dtype) and info.layout and _divided_twice(info):
        found.append("the values span under 1/255 of the usual range: were they divided by 255 twice?")
    return found


def _divided_twice(info: ArrayInfo) -> bool:
    if info.min is not None and info.max is not None and info.min >= 0 and 0.1 / 255 < info.max <= 1.001 / 255:
        return True
    # Standardised after that, every channel hugs its own black.
    ends = [(own.min, own.max) for own in info.channels if own.min is not None and own.max is not None]
    return len(ends) == 3 and all(-2.2 < low <= -0.99 and 0 < high - low < 0.02 for low, high in ends)


def _slice(tensor: Tensor, text: str) -> Array:
    """NumPy's indexing, reading only the rows that it needs."""
    parts = notation.subscripts(notation.selection("--values", text.strip("[]")))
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


def thumbnails(tensor: Tensor, view: ViewOptions, most: int = 4) -> "Sheet | None":
    """The first few pictures, if the tensor has any."""
    from imgconv.view.mosaic import Sheet, Tile

    try:
        frames = find_axes(tensor, view)
        if frames.sample_size > _LARGEST_THUMBNAIL or min(frames.image[2:]) < 4:
            return None
        viewer = Viewer(tensor, replace(view, depth=8), most)
    except ImgconvError:
        return None
    pictures = [picture for sample in viewer.samples for picture in viewer.pictures(sample, Tally())][:most]
    return Sheet([Tile(picture.colors(), picked=viewer.is_labels) for picture in pictures], cols=most)
