"""Small measures of likeness that the rules share."""

import numpy as np

from imgconv.core.page import Array


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def fits_in(values: Array, dtype: str) -> bool:
    """Whether a type holds these values exactly."""
    if dtype == "bfloat16":  # the upper half of a float32, told without the slow import of its package
        return fits_in(values, "float32") and not (values.astype(np.float32).view(np.uint32) & 0xFFFF).any()
    return np.array_equal(values.astype(dtype).astype(np.float64), values.astype(np.float64), equal_nan=True)


def standardised(values: Array) -> Array:
    """Along the last axis: no mean, and a length of 1, or of 0 for a constant. Their products are correlations."""
    values = values.astype(np.float64)
    if not np.isfinite(values.sum()):
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    values -= values[..., :1].copy()  # so that a constant becomes exactly zero
    values -= values.mean(axis=-1, keepdims=True)
    values /= np.maximum(np.sqrt(np.vecdot(values, values)), 1e-300)[..., None]
    return values


def roughness(planes: Array, together: bool = False) -> float:
    """How unlike their neighbours the values of C x H x W are: about 0.3 for a photo, and 1.4 for noise.

    It is measured against each plane's own spread or, `together`, against that of all, which no reshape changes.
    """
    planes = planes[:: len(planes) // 16 + 1]
    down, across = (side // 128 + 1 for side in planes.shape[1:])
    steps = []
    for here, there in ((planes[:, :-1], planes[:, 1:]), (planes[..., :-1], planes[..., 1:])):
        if here.size:
            both = np.stack([here[:, ::down, ::across], there[:, ::down, ::across]], axis=1)
            values = standardised(both.reshape(1 if together else len(both), -1)).reshape(both.shape)
            steps.append(rms(values[:, 1] - values[:, 0]) / (rms(values) or 1))
    return sum(steps) / max(len(steps), 1)
