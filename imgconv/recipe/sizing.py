"""The size that an image is scaled to. Each library rounds in its own way, so the order of operations matters."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

Size = tuple[int, int]
Sides = tuple[float, float]
"""A width and height that may still have to be rounded."""

MULTIPLE_ROUNDINGS: dict[str, Callable[[float], int]] = {"nearest": round, "down": math.floor, "up": math.ceil}


class Sizing(NamedTuple):
    needs: tuple[str, ...]
    """The recipe's fields that `scale` takes, after the image's width and height."""
    scale: Callable[..., Sides]


def by_sides(width: int, height: int, shorter: int | None, longer: int | None) -> Size:
    """The shorter side as in torchvision's Resize, unless the longer one would pass its limit."""
    short, long = sorted((width, height))
    if shorter and not (longer and long * shorter // short > longer):
        return width * shorter // short, height * shorter // short
    if longer:  # as SAM does it
        scale = longer / long
        return int(width * scale + 0.5), int(height * scale + 0.5)
    return width, height


def by_area(width: int, height: int, area: tuple[int, int], multiple: Size) -> Size:
    """Qwen2-VL's: the nearest multiples, unless their product is outside the budget."""
    least, most = area
    across, down = multiple
    pixels = round(width / across) * across * round(height / down) * down
    if pixels > most:
        shrink = math.sqrt(width * height / most)
        return math.floor(width / shrink / across) * across, math.floor(height / shrink / down) * down
    if pixels < least:
        grow = math.sqrt(least / (width * height))
        return math.ceil(width * grow / across) * across, math.ceil(height * grow / down) * down
    return round(width / across) * across, round(height / down) * down


def to_multiples(sides: Sides, multiple: Size, rounding: str) -> Size:
    """No side becomes less than one multiple."""
    whole = MULTIPLE_ROUNDINGS[rounding]
    width, height = (max(1, whole(side / step)) * step for side, step in zip(sides, multiple, strict=True))
    return width, height


def _detr(width: int, height: int, shorter: int, longer: int, keeps_portraits: bool = True) -> Sides:
    short, long = sorted((width, height))
    wanted = longer * short / long if long / short * shorter > longer else shorter
    if round(wanted) == short and (keeps_portraits or width >= height):
        return width, height
    sides = round(wanted), int(wanted * long / short)
    return sides if width < height else sides[::-1]


def _vilt(width: int, height: int, shorter: int, longer: int) -> Sides:
    scale = shorter / min(width, height)
    sides = (width * scale, shorter) if height < width else (shorter, height * scale)
    cap = min(1, longer / max(sides))
    return int(sides[0] * cap + 0.5), int(sides[1] * cap + 0.5)


def _inside(width: int, height: int, box: Size) -> Sides:
    scale = min(box[0] / width, box[1] / height)
    return int(width * scale), int(height * scale)


def _pixtral(width: int, height: int, box: Size) -> Sides:
    ratio = max(1, width / box[0], height / box[1])
    return math.floor(width / ratio), math.floor(height / ratio)


def _dpt(width: int, height: int, box: Size) -> Sides:
    """Whichever side has to change less decides the scale."""
    scale = min(box[1] / height, box[0] / width, key=lambda scale: abs(1 - scale))
    return width * scale, height * scale


def _dpt_stretch(width: int, height: int, box: Size) -> Sides:
    """The box, but for float error. That decides which multiple is nearest to a side that lies halfway."""
    return box[0] / width * width, box[1] / height * height


def _timm(width: int, height: int, box: Size, pick: Callable[[float, float], float]) -> Sides:
    ratio = pick(width / box[0], height / box[1])
    return round(width / ratio), round(height / ratio)


SIZINGS = {
    "detr": Sizing(("shorter", "longer"), _detr),
    "yolos": Sizing(("shorter", "longer"), partial(_detr, keeps_portraits=False)),
    "vilt": Sizing(("shorter", "longer"), _vilt),
    "inside": Sizing(("resize",), _inside),
    "pixtral": Sizing(("resize",), _pixtral),
    "dpt": Sizing(("resize",), _dpt),
    "dpt-stretch": Sizing(("resize",), _dpt_stretch),
    "timm-inside": Sizing(("resize",), partial(_timm, pick=max)),
    "timm-cover": Sizing(("resize",), partial(_timm, pick=min)),
}
