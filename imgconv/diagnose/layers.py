"""Many arrays against many, paired by name: the dumps of two runtimes, layer by layer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from imgconv.containers.tensor import Tensor, joined
from imgconv.core.errors import counted, listed
from imgconv.core.order import path_key
from imgconv.core.page import Array
from imgconv.diagnose.borrowing import Opened, is_unfolded, lend
from imgconv.diagnose.difference import Layer
from imgconv.diagnose.gap import Tolerance, measure_gap
from imgconv.diagnose.pair import have_one_shape
from imgconv.diagnose.sides import Side

_ROUNDING = 0.999
_OPPOSITE = {"": "", "first": "last", "last": "first"}


class Matched(NamedTuple):
    layer: Layer
    a: Tensor
    b: Tensor
    """Both in one order of axes."""
    moved: str = ""
    """Where B had its channels, if A had them elsewhere: first or last."""


def match(name: str, a: Side, b: Side, one: Opened, other: Opened, tolerance: Tolerance) -> Matched:
    """The two as they are, unless they are much nearer with one side's channels moved."""
    ours, theirs = lend(one, other, (-1,))
    ours, theirs = a.restored(_flat_if_unfolded(ours, theirs)), b.restored(_flat_if_unfolded(theirs, ours))
    if len(ours.shape) == 1:
        pairs = ((arranged, theirs, _OPPOSITE[moved]) for arranged, moved in _arrangements(theirs, ours))
    else:
        pairs = ((ours, arranged, moved) for arranged, moved in _arrangements(ours, theirs))
    best, least = Matched(Layer(name, None, None, False, ours.shape), ours, theirs), math.inf
    for first, second, moved in pairs:
        gap = measure_gap(first, second, tolerance)
        if least == math.inf or 1 - gap.cosine < least / 2:
            layer = Layer(name, gap.cosine, gap.max_abs, tolerance.accepts(gap), first.shape)
            best, least = Matched(layer, first, second, moved), 1 - gap.cosine
        if not gap.differing:
            break
    return best


def _flat_if_unfolded(tensor: Tensor, other: Tensor) -> Tensor:
    return tensor.reshaped((tensor.size,)) if is_unfolded(tensor, other) else tensor


def _arrangements(model: Tensor, tensor: Tensor) -> Iterator[tuple[Tensor, str]]:
    """The ways that a tensor can take another's shape, with where its channels were. A flat one can have had any."""
    if model.size != tensor.size:
        return
    is_flat = len(tensor.shape) == 1
    if is_flat or have_one_shape(model, tensor):
        yield tensor.reshaped(model.shape), ""
    for batch in {3: (0, 1), 4: (1,), 5: (1,)}.get(len(model.shape), ()) if model.size else ():
        sample = model.shape[batch:]
        for moved, stored, split in (("last", (*sample[1:], sample[0]), -1), ("first", (sample[-1], *sample[:-1]), 1)):
            if is_flat or have_one_shape(tensor, tensor.reshaped((*model.shape[:batch], *stored))):
                rows, columns = math.prod(stored[:split]), math.prod(stored[split:])
                yield _transposed(tensor, rows, columns).reshaped(model.shape), moved


def _transposed(tensor: Tensor, rows: int, columns: int) -> Tensor:
    """Each run of rows x columns values as columns x rows, one run in memory at a time."""
    size = rows * columns

    @lru_cache(maxsize=1)
    def run(index: int) -> Array:
        return np.ascontiguousarray(tensor.flat(index * size, (index + 1) * size).reshape(rows, columns).T).reshape(-1)

    flat = joined([size] * (tensor.size // size), lambda index, start, stop: run(index)[start:stop], tensor.dtype)
    return replace(tensor, flat=flat, manifest=None)


def shared_names(ours: set[str], theirs: set[str], notes: list[str]) -> list[str]:
    """In natural order. The others get a note."""
    for side, alone in (("A", ours - theirs), ("B", theirs - ours)):
        if names := [repr(name) for name in sorted(alone, key=path_key)]:
            what = f"the array {names[0]}, so it was" if len(names) == 1 else f"{listed(names)}, so they were"
            notes.append(f"only {side} has {what} not compared")
    return sorted(ours & theirs, key=path_key)


def moved_notes(moved: dict[str, list[str]]) -> Iterator[str]:
    """`moved` has the names of the layers whose channels were first or last in B."""
    for where, (ours, theirs) in {"last": ("NCHW", "NHWC"), "first": ("NHWC", "NCHW")}.items():
        if names := moved.get(where):
            yield f"matched A's {ours} with B's {theirs} in {counted(len(names), 'layer')}: {listed(names, 3)}"


def rounding_notes(layers: list[Layer]) -> Iterator[str]:
    """Rounding makes every layer differ a little, so a fault may lie after the first that differs, or nowhere."""
    first = next((layer for layer in layers if not layer.equal), None)
    if first and (first.cosine or 0) > _ROUNDING:
        far = next((layer for layer in layers if (layer.cosine or 0) < _ROUNDING), None)
        later = f"the first under that is {far.name}" if far else "no layer is under that"
        yield f"{first.name} differs only slightly; --min-cosine {_ROUNDING} passes over rounding, and {later}"
