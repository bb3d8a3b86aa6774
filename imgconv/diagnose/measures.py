"""Small measures of likeness that the rules share."""

import numpy as np

from imgconv.core.page import Array


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def standardised(values: Array) -> Array:
    """Along the last axis: no mean, and a length of 1, or of 0 for a constant. Their products are correlations."""
    values = values.astype(np.float64)
    if not np.isfinite(values.sum()):
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    values -= values[..., :1].copy()  # so that a constant becomes exactly zero
    values -= values.mean(axis=-1, keepdims=True)
    values /= np.maximum(np.sqrt(np.vecdot(values, values)), 1e-300)[..., None]
    return values


def roughness(planes: Array) -> float:
    """How unlike their neighbours the values of C x H x W are: about 0.3 for a photo, and 1.4 for noise."""
    middle = planes[(slice(16), *(slice(max(side // 2 - 128, 0), side // 2 + 128) for side in planes.shape[1:]))]
    values = standardised(middle.reshape(len(middle), -1)).reshape(middle.shape)
    steps = [rms(np.diff(values, axis=axis)) for axis in (1, 2) if values.shape[axis] > 1]
    return float(np.mean(steps)) / rms(values) if values.any() else 0.0
