"""Reading a map at other positions than its own pixels'. A position counts from the edge: 0.5 is the first centre."""

import numpy as np

from imgconv.core.page import Array


def centres(count: int, length: float) -> Array:
    """Of `count` pixels that span a map's `length`."""
    return (np.arange(count) + 0.5) * (length / count)


def nearest(values: Array, rows: Array, columns: Array) -> Array:
    """Along the last two axes."""
    for axis, positions in ((-2, rows), (-1, columns)):
        values = values.take(np.floor(positions).astype(np.intp), axis, mode="clip")
    return values


def bilinear(values: Array, rows: Array, columns: Array) -> Array:
    """As torch's `interpolate` with `align_corners=False`. A position on a centre gives that pixel exactly."""
    for axis, positions in ((-2, rows), (-1, columns)):
        at = np.clip(positions - 0.5, 0, values.shape[axis] - 1)
        lower = values.take(np.floor(at).astype(np.intp), axis)
        if (weight := at - np.floor(at)).any():
            weight = weight.astype(values.dtype)[:, None] if axis == -2 else weight.astype(values.dtype)
            with np.errstate(invalid="ignore"):  # infinity times 0 is NaN, and both are drawn alike
                lower = lower * (1 - weight) + values.take(np.ceil(at).astype(np.intp), axis) * weight
        values = lower
    return values
