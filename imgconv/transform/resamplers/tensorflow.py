"""`tf.image.resize` with its defaults: bilinear without antialiasing, in float32, and never rounded."""

import numpy as np

from imgconv.core.page import Array
from imgconv.transform import kernel
from imgconv.transform.resamplers.base import Axis, Resampler
from imgconv.transform.resamplers.taps import Taps, cached, corners


def _bilinear(pixels: Array, across: Axis, down: Axis) -> Array:
    columns, rows = _neighbours(across), _neighbours(down)
    if pixels.dtype == np.uint8 and kernel.PATH != "python":
        return kernel.interpolate(pixels[rows.span, columns.span], columns.arrays, rows.arrays, np.float32)
    with np.errstate(all="ignore"):
        upper, lower = (
            left + (right - left) * columns.weights[:, 1, None]
            for left, right in corners(pixels, columns, rows, np.float32)
        )
        return np.asarray(upper + (lower - upper) * rows.weights[:, 1, None, None])


@cached
def _neighbours(axis: Axis) -> Taps:
    step = np.float32(axis.source) / np.float32(axis.scaled)
    positions = (axis.outputs() + 0.5).astype(np.float32) * step - 0.5
    indices = np.stack([np.floor(positions), np.ceil(positions)], axis=1).astype(np.intp)
    shares = positions - np.floor(positions)
    return Taps.of(indices.clip(0, axis.source - 1), np.stack([1 - shares, shares], axis=1))


BILINEAR = Resampler(_bilinear, reach=1, nearest="torch-nearest")  # TensorFlow's nearest picks as torch's does
