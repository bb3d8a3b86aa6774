"""A settled subject's numbers as pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from imgconv.core.errors import ImgconvError, counted
from imgconv.core.page import Array
from imgconv.view import colormaps, levels
from imgconv.view.levels import Span
from imgconv.view.subject import Subject

_MAGENTA = (1, 0, 1, 1)
_WHITES = {8: 255, 16: 65535, 32: 1}
_HIGHEST_LABELS = {16: 65535, 32: 1 << 24}
_MOST_COUNTED = 1000
_NEARLY_BLACK = 0.2


class Picture(NamedTuple):
    pixels: Array
    """H x W x 1, 3 or 4, as uint8, uint16 or float32."""
    tag: str = ""
    """Which plane or channel of its sample it is: `_p0`, `_c0`."""
    indexed: bool = False
    """Whether the pixels are indices into the label palette."""
    spans: tuple[Span, ...] = ()


@dataclass
class Tally:
    """What drawing came across."""

    clipped: int = 0
    nonfinite: int = 0
    labels: set[int] = field(default_factory=set)
    brightest: float = 0.0
    """As a share of white, among the pictures whose range did not come from their own numbers."""

    def add(self, other: "Tally") -> None:
        self.clipped += other.clipped
        self.nonfinite += other.nonfinite
        self.labels |= other.labels
        self.brightest = max(self.brightest, other.brightest)

    def notes(self) -> list[str]:
        notes = []
        if self.clipped:
            notes.append(f"clipped {counted(self.clipped, 'value')} outside the range; --range minmax shows them all")
        if self.nonfinite:
            notes.append(f"painted {counted(self.nonfinite, 'NaN or infinite value')} magenta")
        if 0 < self.brightest < _NEARLY_BLACK:
            notes.append("the pictures are nearly black; --range minmax brightens them")
        return notes


class Part(NamedTuple):
    """The piece of a sample that makes one picture."""

    plane: int
    channel: int | None
    """Its place among the drawn channels, where they are drawn apart."""
    tag: str


def parts(subject: Subject, sample: int) -> Iterator[Part]:
    depth = 1 if subject.projected == "planes" else subject.frames.image.depth
    for plane in range(depth):
        tag = f"_{'z' if subject.page_tag(sample) else 'p'}{plane}" if depth > 1 else ""
        if subject.apart:
            yield from (Part(plane, place, f"{tag}_c{channel}") for place, channel in enumerate(subject.channels))
        else:
            yield Part(plane, None, tag)


def pictures(subject: Subject, sample: int, tally: Tally, palette: Array | None = None) -> Iterator[Picture]:
    """One sample's pictures. With a `palette`, classes are its colours rather than indices."""
    values = subject.values(sample)
    for part in parts(subject, sample):
        channels = slice(None) if part.channel is None else slice(part.channel, part.channel + 1)
        yield picture(subject, sample, part, values[channels, part.plane], tally, palette)


def picture(
    subject: Subject, sample: int, part: Part, values: Array, tally: Tally, palette: Array | None = None
) -> Picture:
    """Of C x H x W values, which it may overwrite."""
    with np.errstate(all="ignore"):
        values = decided(subject, values)
        if subject.is_labels:
            return _labelled(subject, values[0], tally, palette)._replace(tag=part.tag)
        spans = _spans(subject, sample, part, values)
        return Picture(_shaded(subject, values, spans, tally), part.tag, spans=spans)


def decided(subject: Subject, values: Array) -> Array:
    """Scores as the class that wins, or NaN where one of them is. Anything else stays as it is."""
    if subject.has_scores:
        winners = np.asarray(subject.channels)[values.argmax(axis=0)]
        return np.where(np.isnan(values).any(axis=0), np.nan, winners)[None]
    if subject.threshold is not None:
        return np.where(np.isnan(values), np.nan, values > subject.threshold)
    return values


def _spans(subject: Subject, sample: int, part: Part, values: Array) -> tuple[Span, ...]:
    if subject.own_range:
        each = list(values) if subject.options.composite else [values]
        return tuple(levels.span_from_data(subject.own_range, [numbers], numbers.size) for numbers in each)
    spans = subject.spans_of(sample)
    if len(spans) > 1 and len(values) == 1:
        return (spans[part.channel or 0],)
    return spans + spans[-1:] * (len(values) - len(spans)) if len(spans) > 1 else spans


def _shaded(subject: Subject, values: Array, spans: tuple[Span, ...], tally: Tally) -> Array:
    options, top = subject.options, _WHITES[subject.depth]
    broken = None if np.isfinite(values.min()) and np.isfinite(values.max()) else ~np.isfinite(values)
    values = _scaled(values, spans, top)
    if subject.is_color and subject.color in ("bgr", "bgra"):
        values[[0, 2]] = values[[2, 0]]
        broken = None if broken is None else broken[[2, 1, 0, 3][: len(broken)]]
    if subject.depth == 32:
        return np.ascontiguousarray(values.transpose(1, 2, 0), np.float32)
    np.rint(values, out=values)
    if broken is not None:
        tally.nonfinite += int(np.count_nonzero(broken))
        values[broken] = 0
    highest = float(values.max())
    if top == 255 and not subject.is_measured:
        tally.brightest = max(tally.brightest, highest / top)
    if values.min() < 0 or highest > top:
        tally.clipped += int(np.count_nonzero(values < 0) + np.count_nonzero(values > top))
        np.clip(values, 0, top, out=values)
    if options.composite:  # as lights add up
        values = np.rint(np.tensordot(np.array(options.composite).T, values, 1) / 255).clip(0, 255)
    pixels: Array = np.empty((*values.shape[1:], len(values)), np.uint8 if top == 255 else np.uint16)
    for channel, plane in enumerate(values):
        pixels[..., channel] = plane
    if options.has_ramp:
        pixels = colormaps.ramp(options.cmap)[pixels[..., 0]]
    return pixels if broken is None else _marked(pixels, np.asarray(broken.any(axis=0)), top)


def _scaled(values: Array, spans: tuple[Span, ...], top: int) -> Array:
    """Black at 0 and white at `top`."""
    low, high = np.array(spans, np.float64).T[..., None, None]
    factor = top / (high / 2 - low / 2) / 2  # halved first, so that the widest floats do not overflow
    if not 1e-30 < np.abs(factor).min() <= np.abs(factor).max() < 1e30:
        values = values.astype(np.float64)
    if low.any():
        values -= low.astype(values.dtype)
    values *= factor.astype(values.dtype)
    return values


def indices_of(values: Array, tally: Tally) -> tuple[Array, Array]:
    """An H x W map as integers, and where it has none."""
    broken = ~np.isfinite(values)
    indices = np.rint(np.where(broken, 0, values)).clip(-(2**62), 2**62).astype(np.int64)
    present = np.unique(indices[~broken]).tolist()
    tally.labels.update(present[:_MOST_COUNTED], present[-1:])
    tally.nonfinite += int(np.count_nonzero(broken))
    return indices, broken


def _labelled(subject: Subject, values: Array, tally: Tally, palette: Array | None) -> Picture:
    indices, broken = indices_of(values, tally)
    depth, low, high = subject.depth, indices.min(), indices.max()
    if depth > 8:
        if low < (0 if depth == 16 else -_HIGHEST_LABELS[depth]) or high > _HIGHEST_LABELS[depth] or broken.any():
            way_out = "Write a TIFF with --depth 32" if depth == 16 else "Leave out --depth to see them as colours"
            raise ImgconvError(
                f"{subject.origin} has classes {low}..{high}, past what --depth {depth} holds. {way_out}."
            )
        return Picture(indices.astype(np.uint16 if depth == 16 else np.float32)[..., None])
    if palette is None and subject.options.cmap is None and low >= 0 and high <= 255 and not broken.any():
        return Picture(indices.astype(np.uint8)[..., None], indexed=True)  # shows colours, and keeps the indices
    colors = colormaps.label_colors(indices, colormaps.label_palette() if palette is None else palette)
    return Picture(_marked(colors, broken, 255))


def _marked(pixels: Array, where: Array, top: int) -> Array:
    pixels = np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
    pixels[where] = [top * part for part in _MAGENTA[: pixels.shape[2]]]
    return pixels
