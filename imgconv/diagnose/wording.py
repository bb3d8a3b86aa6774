"""An alignment and a fit as named causes, each in plain words with its fix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imgconv.core.errors import listed
from imgconv.core.page import Array
from imgconv.diagnose.alignment import TURNS, Alignment, Pair
from imgconv.diagnose.residue import Fit
from imgconv.recipe.presets import CAFFE, CLIP, IMAGENET
from imgconv.view.axes import Frames


class Cause(NamedTuple):
    name: str
    words: str
    """What happened, and the fix."""


def causes(a: Frames, b: Frames, pairs: list[Pair], alignment: Alignment, fit: Fit, reshaped: bool) -> Iterator[Cause]:
    moved = [f"{ours} is B's {theirs}" for ours, theirs in pairs if ours != theirs]
    if moved:
        yield Cause(
            "sample-order",
            f"The samples are in another order: A's {listed(moved, 3)}. Sort the file names the same way.",
        )
    if words := _layout_words(a, b, alignment, reshaped):
        yield Cause("layout", words)
    if alignment.turn not in (0, 4):
        fix = "Check whether only one side applies EXIF orientation (--no-orient), or stores rows bottom up."
        yield Cause("orientation", f"B is A {TURNS[alignment.turn]}. {fix}")
    if any(alignment.shift):
        ways = (("right", "left"), ("down", "up"))
        parts = [f"{abs(n)} px {way[n < 0]}" for n, way in zip(alignment.shift, ways, strict=True) if n]
        yield Cause(
            "shift",
            f"B's picture lies {' and '.join(parts)} of A's. Check the crop's offset (--crop-rounding).",
        )
    if alignment.order:
        swapped = alignment.order[:3] == (2, 1, 0)
        what = (
            "Red and blue are swapped: one is RGB and the other BGR"
            if swapped
            else f"A's channels are B's {alignment.order}"
        )
        yield Cause("channel-order", f"{what}. Reorder one side's channels (--color bgr, or cv2.COLOR_BGR2RGB).")
    if fit.kind == "scale":
        factor = float(fit.scale[0])
        if fit.rest:  # the fit is only close, so say the number that it is close to
            factor = next((round_ for round_ in (255, 1 / 255) if abs(factor / round_ - 1) < 0.003), factor)
        change = f"times {factor:.6g}" if abs(factor) >= 1 else f"divided by {1 / factor:.6g}"
        usual = ": one is in 0..255 and the other in 0..1" if 254.5 < max(factor, 1 / factor) < 255.5 else ""
        yield Cause("scale", f"B is A {change}{usual}. Scale both alike (--range).")
    elif fit.kind:
        yield Cause("normalisation", _normalisation_words(fit))
    if fit.rest == "resampling":
        fix = "Resize with the same filter, antialiasing and pass order (--filter, --pass-order)."
        yield Cause("resampling", f"One image was resized in two ways: {fit.detail}. {fix}")
    elif fit.rest or (fit.detail and not (moved or words or alignment.cost or fit.kind)):
        detail = fit.detail
        yield Cause(
            "precision",
            f"{detail[0].upper()}{detail[1:]}. Use one type and formula on both sides, or allow for it with --atol.",
        )


def _layout_words(a: Frames, b: Frames, alignment: Alignment, reshaped: bool) -> str | None:
    readings = {"B": alignment.b_reading, "A": alignment.a_reading}
    for side, reading in readings.items():
        if reading == "transposed twice":
            return f"{side} was transposed though its channels were already in place. Drop that transpose."
    reread = [side for side, reading in readings.items() if reading != "declared"]
    if reshaped and not reread:
        return "B has A's values in the same order, under another shape. If its axes were meant to move, transpose."
    if reread:
        return f"{reread[0]}'s values are not in the order of its shape: one side reshapes where it should transpose."
    if a.channels_last != b.channels_last:
        return f"A is {a.layout} and B is {b.layout}. Transpose one side (--layout)."
    if alignment.turn == 4:
        return "B is A with height and width swapped. Check the order of axes in the transpose."
    return None


def _normalisation_words(fit: Fit) -> str:
    """Said in the direction that a known or a plain `(x - mean) / std` would take."""
    if np.ptp(fit.offset) < 1e-6 and np.allclose(np.abs(fit.scale), 1, atol=1e-6) and np.ptp(fit.scale) < 1:
        offset = float(fit.offset[0])
        plain = (
            f"A {'plus' if offset > 0 else 'minus'} {abs(offset):.6g}"
            if fit.scale[0] > 0
            else f"inverted: {offset:.6g} - A"
        )
        return f"B is {plain}. Apply the same offset and range to both (--range, --mean)."
    ways = {"B is (A": (-fit.offset / fit.scale, 1 / fit.scale), "A is (B": (fit.offset, fit.scale)}
    known = {
        "ImageNet's": IMAGENET,
        "CLIP's": CLIP,
        "Caffe's": {"mean": np.array(CAFFE["mean"]) / 255, "std": (1 / 255,) * 3},
    }
    chosen, whose = "B is (A", ""
    for way, (mean, std) in list(ways.items()):
        for name, numbers in known.items():
            for unit, step in ((1, 1), (255, 1), (1, -1), (255, -1)):
                wanted = np.array([numbers["mean"], numbers["std"]])[:, ::step] * unit
                if len(mean) == 3 and np.allclose([mean, std], wanted, rtol=0.01):
                    chosen, whose = way, f" These are {name} numbers."
                    ways[way] = (wanted[0], wanted[1])
    mean_text, std_text = map(_numbers, ways[chosen])
    fix = "Normalise both alike (--mean, --std)."
    return f"{chosen} - mean) / std, with mean {mean_text} and std {std_text}.{whose} {fix}"


def _numbers(values: Array) -> str:
    texts = [f"{round(value, 6) + 0:.5g}" for value in values[:8]]
    return texts[0] if len(set(texts)) == 1 else ",".join(texts)
