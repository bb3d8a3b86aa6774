"""Readers of the values that only a recipe has. Each takes the flag's name, and its text or a Python value."""

import re
from collections.abc import Iterable
from typing import Any

from imgconv.core import notation
from imgconv.core.layouts import Patching

Span = tuple[float, float]


def region(flag: str, value: Any) -> tuple[int, ...]:
    wanted = "X,Y,W,H in whole pixels, with W and H above 0"
    box = notation.integers(flag, value, wanted, (4,), least=0)
    if 0 in box[2:]:
        raise notation.refuse(flag, value, wanted)
    return box


def area(flag: str, value: Any) -> tuple[int, ...]:
    wanted = "MIN:MAX in pixels, such as 3136:1003520"
    least, most = notation.integers(flag, value, wanted, (2,))
    if least > most:
        raise notation.refuse(flag, value, wanted)
    return least, most


def pad_value(flag: str, value: Any) -> tuple[float, ...]:
    wanted = "a number in 0..255, or one per channel"
    found = notation.numbers(flag, value, wanted)
    if not all(0 <= number <= 255 for number in found):
        raise notation.refuse(flag, value, wanted)
    return found


def input_range(flag: str, value: Any) -> Span | tuple[Span, ...] | str:
    """One pair, a pair for each channel, `window`, or percentiles in their plain spelling."""
    wanted = "A:B with A below B, such as 0:4095; a pair per channel (0:4095,0:900); percentiles (p2:p98); or window"
    if isinstance(value, str) and value.strip().lower() == "window":
        return "window"
    ranks = isinstance(value, str) and re.fullmatch(r"\s*p([\d.]+)\s*[:,]\s*p([\d.]+)\s*", value, re.IGNORECASE)
    if ranks:
        low, high = notation.span(flag, ranks.groups(), wanted)
        if not low < high <= 100:
            raise notation.refuse(flag, value, wanted)
        return "p" + notation.spell((low, high), ":p")
    if isinstance(value, str):
        pairs = value.split(",") if value.count(":") > 1 else [value]
    else:
        nested = isinstance(value, Iterable) and all(isinstance(pair, Iterable) for pair in value)
        pairs = list(value) if nested else [value]
    spans = tuple(notation.span(flag, pair, wanted) for pair in pairs)
    if not spans or any(black > white for black, white in spans):
        raise notation.refuse(flag, value, wanted)
    return spans[0] if len(spans) == 1 else spans


def output_range(flag: str, value: Any) -> Span | str:
    if isinstance(value, str) and value.strip().lower() == "native":
        return "native"
    return notation.span(flag, value, "LO:HI (such as 0:1 or -1:1) or native")


def nodata(flag: str, value: Any) -> float | str:
    """NaN is kept as a word: JSON cannot hold it, and it would make a recipe unequal to itself."""
    if str(value).strip().lower() == "nan":
        return "nan"
    return notation.numbers(flag, value, "nan or a number", (1,))[0]


def bias(flag: str, value: Any) -> object:
    from imgconv.recipe.bias import parse

    return parse(value)


def patching(flag: str, value: Any) -> Patching:
    return Patching(*notation.integers(flag, value, "SIDE or SIDE,MERGE,FRAMES, such as 14,2,2", (1, 3)))


def switch(flag: str, value: Any) -> bool:
    if value not in (True, False):
        raise notation.refuse(flag, value, "True or False")
    return bool(value)
