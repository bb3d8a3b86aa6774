"""The sample to reproduce, and a quick measure of how well an image lines up with it."""

from functools import cached_property

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.core import choices
from imgconv.core.page import Array, Page, is_float
from imgconv.diagnose.causes.excerpt import grid_step
from imgconv.diagnose.measures import standardised
from imgconv.transform.geometry import Placement
from imgconv.transform.resize import Size, resize

_POINTS = 2000


class Preview:
    """An image at about the size of a target, in which points can be looked up."""

    def __init__(self, page: Page, target: Size) -> None:
        self.size = page.size
        shrink = max(1.0, min(page.size) / (1.25 * max(target)))
        small = round(page.size[0] / shrink), round(page.size[1] / shrink)
        pixels = resize(page.holding(page.pixels, False), small, (0, 0, *small), "bilinear", "auto").pixels
        self.planes = np.pad(pixels[..., :4].astype(np.float32), [(0, 1), (0, 1), (0, 0)], "edge")

    def at(self, x: Array, y: Array) -> Array:
        """The values at these points of the original, interpolated, as channels x points."""
        height, width = self.planes.shape[0] - 1, self.planes.shape[1] - 1
        across, left = np.modf((x * width / self.size[0] - 0.5).clip(0, width - 1))
        down, top = np.modf((y * height / self.size[1] - 0.5).clip(0, height - 1))
        flat, corner = self.planes.reshape(-1, self.planes.shape[2]), (top * (width + 1) + left).astype(int)
        upper, lower = (
            flat.take(start, axis=0).T * (1 - across) + flat.take(start + 1, axis=0).T * across
            for start in (corner, corner + width + 1)
        )
        return np.asarray(upper * (1 - down) + lower * down)


class Target:
    def __init__(self, frames: Frames, sample: int) -> None:
        self.sample, self.layout = sample, frames.layout
        self.values = frames.raw(sample)
        self.planes = frames.planes(sample)[:, 0]
        self.size = width, height = frames.image.width, frames.image.height
        self.dtype = frames.tensor.dtype.name if frames.tensor.dtype.name in choices.DTYPES else "native"
        count = width * height
        points = np.arange(count) if count <= _POINTS else np.random.default_rng(0).integers(count, size=_POINTS)
        self.rows, self.columns = np.divmod(np.sort(points), width)
        self.probe = self.planes[:4, self.rows, self.columns].astype(np.float64)

    def likeness(self, preview: Preview, placement: Placement) -> float:
        """The correlation with the image so placed, whatever the filter and the values. -1 where it cannot be."""
        x, y = self.columns + 0.5, self.rows + 0.5
        left, top, right, bottom = placement.visible
        inside = (left < x) & (x < right) & (top < y) & (y < bottom)
        padding = self.probe[0, ~inside]
        if not inside.any() or (padding.size and np.mean(padding == np.median(padding)) < 0.8):
            return -1.0
        (across, down), (x_offset, y_offset) = placement.scale, placement.offset
        ours = standardised(preview.at((x[inside] - x_offset) / across, (y[inside] - y_offset) / down))
        return float(np.abs(ours @ standardised(self.probe[:, inside]).T).max(axis=0).mean())

    @cached_property
    def is_between_levels(self) -> bool:
        """Whether its values may come from a resize in floats, which does not round them to even steps."""
        return is_float(self.values.dtype) and not grid_step(self.probe[0])

    @cached_property
    def unpadded_size(self) -> Size:
        """What is left without the rows and columns at the edges that are all like the last pixel."""
        differs = (self.planes != self.planes[:, -1:, -1:]).any(axis=0)
        columns, rows = (np.flatnonzero(differs.any(axis=axis)) for axis in (0, 1))
        return (int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1) if rows.size else self.size
