"""The ways of scaling, cropping and padding that could have put an image where it is in a target."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from imgconv.core import choices
from imgconv.diagnose.recovery.target import Preview, Target
from imgconv.recipe import Recipe
from imgconv.transform.geometry import place
from imgconv.transform.resize import Size

Fields = dict[str, Any]
"""Some of a recipe's fields."""

_COARSE_STEPS = 50
_ANCHORS: tuple[Fields, ...] = ({}, {"anchor": "top-left"})


def likeness(target: Target, preview: Preview, fields: Fields) -> float:
    placement = place(preview.size, Recipe(**fields))
    is_too_large = placement.scaled[0] * placement.scaled[1] > choices.MAX_PIXELS
    return -1.0 if is_too_large else target.likeness(preview, placement)


def plain_likeness(target: Target, preview: Preview) -> float:
    """A quick measure of whether the target shows the image at all."""
    return max(likeness(target, preview, fields) for fields in _plain_geometries(target, preview.size))


def _plain_geometries(target: Target, source: Size) -> Iterator[Fields]:
    """Those with no number to search for, the plainest first."""
    size = target.size
    if source == size:
        yield {}
    for anchor, fit in product(_ANCHORS, choices.FITS):
        if fit != "stretch" or not anchor:
            yield {"size": size, "fit": fit, **anchor}
    yield {"size": size, "shorter": max(size) * 8 // 7}  # ImageNet's 256 for 224
    for anchor in _ANCHORS:
        yield {"size": size, "square": True, **anchor}


def all_geometries(target: Target, preview: Preview) -> Iterator[Fields]:
    size = target.size
    yield from _plain_geometries(target, preview.size)

    def scan(fields_for: Callable[[int], Fields], side: int) -> list[Fields]:
        """The three best of the lengths from somewhat under `side` to well over it."""

        def score(length: int, roundings: tuple[str, ...] = ("even",)) -> float:
            return max(likeness(target, preview, fields_for(length) | {"crop_rounding": way}) for way in roundings)

        lengths = range(max(1, side * 3 // 4), side * 5 // 2 + 2)
        step = len(lengths) // _COARSE_STEPS + 1
        rough = max(lengths[::step], key=score)
        nearby = range(max(1, rough - step - 3), rough + step + 4)
        return [fields_for(length) for length in sorted(nearby, key=lambda at: -score(at, ("even", "floor")))[:3]]

    def stretched(width: int, height: int) -> Fields:
        return {"size": size, "resize": (width, max(height, 1))}

    yield from scan(lambda side: {"size": size, "shorter": side}, max(size))
    if max(size) > min(size):
        yield from scan(lambda side: {"size": size, "shorter": side}, min(size))
    in_proportion = scan(lambda width: stretched(width, round(width * size[1] / size[0])), size[0])
    yield from in_proportion
    width, height = in_proportion[0]["resize"]
    for _ in range(2):  # any other stretch, one axis at a time
        height = scan(lambda length: stretched(width, length), size[1])[0]["resize"][1]  # noqa: B023
        width = scan(lambda length: stretched(length, height), size[0])[0]["resize"][0]  # noqa: B023
    yield stretched(width, height)
    if target.unpadded_size != size:  # a letterbox that rounds its sides in some other way
        for anchor in _ANCHORS:
            yield stretched(*target.unpadded_size) | anchor
