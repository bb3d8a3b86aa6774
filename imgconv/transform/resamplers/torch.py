"""torchvision's `resize` of a tensor, with antialiasing, as it runs on an x86 CPU with AVX2."""

from functools import partial

import numpy as np

from imgconv.core.page import Array
from imgconv.transform.resamplers import curves
from imgconv.transform.resamplers.base import Axis, Resampler
from imgconv.transform.resamplers.curves import Curve
from imgconv.transform.resamplers.taps import PRECISION, Taps, cached, convolve, pick, picks


def _scale(curve: Curve, pixels: Array, across: Axis, down: Axis) -> Array:
    if pixels.dtype == np.uint8:
        return convolve(pixels, _byte_taps(curve, across), _byte_taps(curve, down))
    return convolve(pixels, _float_taps(curve, across), _float_taps(curve, down))


@cached
def _byte_taps(curve: Curve, axis: Axis) -> Taps | slice:
    """Pillow's weights, with as many bits as let the largest on the whole axis fit an int16."""
    if axis.source == axis.scaled:
        return axis.kept
    indices, weights, counts = curves.sample(curve, axis._replace(start=0, stop=axis.scaled))
    largest = float(weights.max())
    bits = next((bits for bits in range(PRECISION) if int(0.5 + largest * (2 << bits)) >= 1 << 15), PRECISION)
    return curves.fixed_point(indices[axis.kept], weights[axis.kept], counts[axis.kept], bits)


@cached
def _float_taps(curve: Curve, axis: Axis) -> Taps | slice:
    return axis.kept if axis.source == axis.scaled else Taps.of(*curves.sample(curve, axis, np.float32))


def _nearest(pixels: Array, across: Axis, down: Axis) -> Array:
    """The mode that torch calls nearest-exact."""
    return pick(pixels, _picks(across), _picks(down))


@cached
def _picks(axis: Axis) -> Taps:
    positions = (axis.outputs() + 0.5).astype(np.float32) * (np.float32(axis.source) / np.float32(axis.scaled))
    return picks(np.minimum(positions.astype(np.intp), axis.source - 1))


def _resampler(curve: Curve) -> Resampler:
    return Resampler(partial(_scale, curve), curve.reach, nearest="torch-nearest")


NEAREST = Resampler(_nearest, reach=0, nearest="torch-nearest")
BILINEAR = _resampler(curves.TRIANGLE)
BICUBIC = _resampler(curves.CUBIC)
LANCZOS = _resampler(curves.LANCZOS)
