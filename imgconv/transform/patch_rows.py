"""An image as rows of flattened patches, in Qwen2-VL's order, and back."""

from collections.abc import Iterable

import numpy as np

from imgconv.core.layouts import ImageShape, Patching
from imgconv.core.page import Array

# From (channel, frame, block row, row in block, y, block column, column in block, x) to the order of the rows.
_ORDER = (2, 5, 3, 6, 0, 1, 4, 7)


def patchify(planes: Array, image: ImageShape, patching: Patching) -> Array:
    """C x H x W values as rows x features."""
    shape = patching.shape(image)
    frames = np.broadcast_to(planes.reshape(_split(image, patching, 1)), _split(image, patching, patching.frames))
    return np.array(frames.transpose(_ORDER), order="C").reshape(shape)


def unpatchify(rows: Array, image: ImageShape, patching: Patching) -> Array:
    """One sample's rows as C x D x H x W, with one plane."""
    lengths = _split(image, patching, patching.frames)
    frames = rows.reshape([lengths[axis] for axis in _ORDER]).transpose(np.argsort(_ORDER))
    return frames[:, 0].reshape(image)


def companions(patching: Patching | None, images: Iterable[ImageShape]) -> dict[str, Array]:
    """What a model needs beside the rows, with one entry per image: its grid of frames, rows and columns."""
    if patching is None:
        return {}
    grids = [(1, image.height // patching.side, image.width // patching.side) for image in images]
    return {"image_grid_thw": np.array(grids, np.int64).reshape(-1, 3)}


def _split(image: ImageShape, patching: Patching, frames: int) -> tuple[int, ...]:
    side, merge, _ = patching
    block = side * merge
    return image.channels, frames, image.height // block, merge, side, image.width // block, merge, side
