"""Colours for one-channel pictures."""

import colorsys
from functools import cache

import numpy as np

from imgconv.core.page import Array
from imgconv.view.ramps import RAMPS

Color = tuple[int, int, int]

_FIRST_LABELS = (
    "202028 e6504b 3fae5a 3c78d8 f5c242 9b59c7 38c2c9 f08a35 e878b8 a5cf45 "
    "8a5a3c 1f7a72 b9a8f0 9c2449 f3e3a6 27408b 9fe0c0 7c7f26 f6b8a2 8d949c"
)
# Okabe and Ito's colours, then some of Paul Tol's: both sets were chosen for colour-blind readers.
_FIRST_IN_FIGURES = "202028 e69f00 56b4e9 009e73 f0e442 0072b2 d55e00 cc79a7 332288 882255"


@cache
def ramp(name: str) -> Array:
    """256 x 3 bytes."""
    if name == "gray":
        return np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    return np.frombuffer(bytes.fromhex(RAMPS[name]), np.uint8).reshape(256, 3)


@cache
def label_palette() -> Array:
    """256 x 3 bytes, all different. 0 is dark, as backgrounds are, and the ignore index 255 is light grey."""
    colors = [tuple(bytes.fromhex(code)) for code in _FIRST_LABELS.split()]
    for index in range(len(colors), 255):  # the golden ratio keeps neighbours' hues apart
        hsv = (index * 0.61803398875 % 1, 0.3 + 0.1 * (index % 7), 0.5 + 0.22 * ((index + 1) % 3))
        colors.append(tuple(round(255 * part) for part in colorsys.hsv_to_rgb(*hsv)))
    return np.array([*colors, (216, 216, 222)], np.uint8)


@cache
def figure_palette() -> Array:
    """The label palette of mosaics, whose first colours are safe for colour-blind readers."""
    first = np.frombuffer(bytes.fromhex(_FIRST_IN_FIGURES), np.uint8).reshape(-1, 3)
    return np.concatenate([first, label_palette()[len(first) :]])


def label_colors(indices: Array, palette: Array) -> Array:
    """Negative indices look like the ignore index. Past 255 the colours come round again."""
    slots = np.where(indices < 0, 255, np.where(indices > 255, indices % 254 + 1, indices))
    return np.asarray(palette[slots])


def figure_color(index: int) -> Color:
    red, green, blue = label_colors(np.array(index), figure_palette()).tolist()
    return red, green, blue
