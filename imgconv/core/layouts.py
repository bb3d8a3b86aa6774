"""What each layout means: which axes a sample has, and in which order."""

from typing import NamedTuple

from imgconv.core.errors import ImageError


class ImageShape(NamedTuple):
    """The lengths of one sample, whatever order its layout puts them in."""

    channels: int
    depth: int
    height: int
    width: int

    @property
    def size(self) -> int:
        return self.channels * self.depth * self.height * self.width


def is_batched(layout: str) -> bool:
    return layout[0] == "n" or layout == "flat"


def is_channels_last(layout: str) -> bool:
    return layout[-1] == "c"


def has_depth(layout: str) -> bool:
    return "d" in layout


def folds_pixels(layout: str) -> bool:
    return layout in ("ncw", "nwc", "flat")


def resolve(word: str, rank: int) -> str:
    """The layout that `channels_first` or `channels_last` means for an array of this rank."""
    if not word.startswith("channels_"):
        return word
    first, last = {2: ("hw", "hw"), 3: ("chw", "hwc"), 5: ("ncdhw", "ndhwc")}.get(rank, ("nchw", "nhwc"))
    return first if word == "channels_first" else last


def sample_shape(layout: str, image: ImageShape) -> tuple[int, ...]:
    """The array shape of one sample, without the N axis."""
    channels, depth, height, width = image
    if layout == "flat":
        return (image.size,)
    if channels > 1 and "c" not in layout:
        raise ImageError(f"it has {channels} channels, but --layout {layout} holds one. Add --color gray.")
    if depth > 1 and not has_depth(layout):
        raise ImageError(f"it has {depth} planes, but --layout {layout} holds one. Use --layout ncdhw.")
    lengths = {"c": channels, "d": depth, "h": height, "w": width * height if folds_pixels(layout) else width}
    return tuple(lengths[axis] for axis in layout.removeprefix("n"))
