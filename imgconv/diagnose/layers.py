"""Many arrays against many, paired by name: the dumps of two runtimes, layer by layer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.tensor import Tensor, joined
from imgconv.core.errors import counted, listed
from imgconv.core.order import path_key
from imgconv.core.page import Array
from imgconv.diagnose.difference import Layer
from imgconv.diagnose.gap import Tolerance, measure_gap
from imgconv.diagnose.pair import have_one_shape
from imgconv.diagnose.sides import Opened, Side, lend


class Matched(NamedTuple):
    layer: Layer
    a: Tensor
    b: Tensor
    """In A's order of axes."""
    moved: str = ""
    """Where B had its channels, if they were moved: first or last."""


def match(name: str, a: Side, b: Side, one: Opened, other: Opened, tolerance: Tolerance) -> Matched:
    """B as it is, unless it is much nearer to A with its channels moved."""
    ours, theirs = lend(one, other, (-1,))
    is_bare = isinstance(one, NeedsShape) or isinstance(other, NeedsShape)
    if isinstance(one, NeedsShape) and ours.size == theirs.size:
        ours = ours.reshaped(theirs.shape)
    ours, theirs = a.restored(ours), b.restored(theirs)
    best, least = Matched(Layer(name, None, None, False, ours.shape), ours, theirs), math.inf
    for arranged, moved in _arrangements(ours, theirs, is_bare):
        gap = measure_gap(ours, arranged, tolerance)
        if least == math.inf or 1 - gap.cosine < least / 2:
            layer = Layer(name, gap.cosine, gap.max_abs, tolerance.accepts(gap), ours.shape)
            best, least = Matched(layer, ours, arranged, moved), 1 - gap.cosine
        if not gap.differing:
            break
    return best


def _arrangements(a: Tensor, b: Tensor, is_bare: bool) -> Iterator[tuple[Tensor, str]]:
    """The ways that B can take A's shape. Bare bytes, and a flat array, could have had any shape."""
    if a.size != b.size:
        return
    any_shape = is_bare or len(b.shape) == 1
    if have_one_shape(a, b) or any_shape or len(a.shape) == 1:
        yield b.reshaped(a.shape), ""
    for batch in {3: (0, 1), 4: (1,), 5: (1,)}.get(len(a.shape), ()) if a.size else ():
        sample = a.shape[batch:]
        for moved, stored, split in (("last", (*sample[1:], sample[0]), -1), ("first", (sample[-1], *sample[:-1]), 1)):
            if any_shape or have_one_shape(b, b.reshaped((*a.shape[:batch], *stored))):
                yield _transposed(b, math.prod(stored[:split]), math.prod(stored[split:])).reshaped(a.shape), moved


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


def sharpest_fall(layers: list[Layer]) -> Iterator[str]:
    """Rounding makes every layer differ a little, so the fault may lie after the first that differs."""
    measured = [layer for layer in layers if layer.cosine is not None]
    falls = [(before.cosine - after.cosine, after) for before, after in pairwise(measured)]  # type: ignore[operator]
    fall, layer = max(falls, key=lambda entry: entry[0], default=(0, None))
    first = next((layer for layer in layers if not layer.equal), None)
    if first and layer and fall > 0.01 and (first.cosine or 0) > 0.999:
        yield f"the cosine falls most at {layer.name}, to {layer.cosine:.4f}; --min-cosine 0.999 passes over rounding"
