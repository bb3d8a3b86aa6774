"""What a side of `diff` takes from the other, where its own file does not say: a shape, and a type."""

import numpy as np

from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.numerals import Printed
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.page import dtype_named

Opened = Tensor | NeedsShape
"""Bare bytes stay unread until the other side has lent them its shape."""

_USUAL_TYPES = {1: "int8", 2: "float16", 4: "float32", 8: "float64"}


def lend(one: Opened, other: Opened, shape: tuple[int, ...] | None = None) -> tuple[Tensor, Tensor]:
    """Bare bytes take the other side's type, and its shape unless one is given. Two such are flat."""
    if isinstance(one, NeedsShape) and isinstance(other, NeedsShape):
        dtype = other.buffer.dtype or one.buffer.dtype
        if dtype is None:
            raise other
        other = other.like(Tensor.of(np.empty(0, dtype_named(dtype))).reshaped(one.buffer.shape or (-1,)))
    lender = one if isinstance(one, Tensor) else other
    assert isinstance(lender, Tensor)
    ours, theirs = (
        _read_like(side, lender, shape, flag) if isinstance(side, NeedsShape) else side
        for side, flag in ((one, "--a-dtype"), (other, "--dtype"))
    )
    return ours, theirs


def _read_like(bare: NeedsShape, lender: Tensor, shape: tuple[int, ...] | None, flag: str) -> Tensor:
    width = (bare.file.size - bare.buffer.offset) / (lender.size or 1)
    hints = []
    if width in _USUAL_TYPES and width != lender.dtype.itemsize and not (bare.buffer.dtype or bare.buffer.shape):
        hints.append(
            f"the bare side has {counted(int(width), 'byte')} for each value of the other; "
            f"give its type, as in {flag} {_USUAL_TYPES[int(width)]}"
        )
    try:
        return bare.like(lender.reshaped(shape or lender.shape)).noted(*hints)
    except ImgconvError as error:
        raise type(error)("".join([str(error), *(f" Note: {note}." for note in (*hints, *bare.notes))])) from error


def is_unfolded(tensor: Tensor, other: Tensor) -> bool:
    """Whether it is a printed list, or printed rows, of as many values as a tensor of more axes has."""
    axes, other_axes = (sum(length != 1 for length in side.shape) for side in (tensor, other))
    return isinstance(tensor, Printed) and tensor.size == other.size and axes < min(other_axes, 3)


def folded(tensor: Tensor, other: Tensor) -> Tensor:
    if not is_unfolded(tensor, other):
        return tensor
    return tensor.reshaped(other.shape).noted(f"the numbers in {tensor.origin} took the shape of {other.origin}")
