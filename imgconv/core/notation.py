"""Option values as people type them (`224x224`, `0:1`, `0,5,9`), or as Python passes them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from imgconv.core.errors import ImgconvError, UsageError

_ALIASES = {"grey": "gray", "centre": "center", "jpeg": "jpg", "tif": "tiff"}
_SLICE = re.compile(r"(-?[0-9]{1,18})?(:(-?[0-9]{1,18})?(?::([1-9][0-9]{0,17})?)?)?")


def refuse(flag: str, value: object, wanted: str) -> UsageError:
    return UsageError(f"{flag} takes {wanted}, not {value!r:.80}.")


def word(flag: str, value: object, choices: Sequence[str]) -> str:
    text = str(getattr(value, "__name__", value)).strip().lower()  # np.float32 has a __name__
    text = _ALIASES.get(text, text)
    if text not in choices:
        raise refuse(flag, value, f"one of {', '.join(choices)}")
    return text


def numbers(
    flag: str, value: Any, wanted: str = "numbers such as 0.5,0.5,0.5", counts: Sequence[int] = ()
) -> tuple[float, ...]:
    """Finite numbers, from `1,2,3`, `[1, 2, 3]`, `0:1`, a number or a sequence."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        parts: Iterable[Any] = re.split(r"\s*[,:]\s*|\s+", value.strip("()[] \t"))
    else:
        parts = value if isinstance(value, Iterable) else [value]
    try:
        found = tuple(float(part) for part in parts)
    except (TypeError, ValueError, OverflowError):
        raise refuse(flag, value, wanted) from None
    if not found or not all(map(math.isfinite, found)) or (counts and len(found) not in counts):
        raise refuse(flag, value, wanted)
    return found


def integers(flag: str, value: Any, wanted: str, counts: Sequence[int] = (), least: int = 1) -> tuple[int, ...]:
    found = numbers(flag, value, wanted, counts)
    if not all(number.is_integer() and least <= number <= 2**53 for number in found):
        raise refuse(flag, value, wanted)
    return tuple(int(number) for number in found)


def integer(flag: str, value: Any, least: int = 1) -> int:
    return integers(flag, value, f"a whole number from {least} up", (1,), least)[0]


def size(flag: str, value: Any) -> tuple[int, int]:
    """Width and height. A comma list is refused: it would be array order, the other way round."""
    wanted = "WxH (width by height, such as 640x480) or one number"
    if isinstance(value, str):
        sides = re.fullmatch(r"\s*([0-9]+)\s*(?:[xX\u00d7]\s*([0-9]+)\s*)?", value)
        if not sides:
            raise refuse(flag, value, wanted)
        value = [side for side in sides.groups() if side]
    found = integers(flag, value, wanted, (1, 2))
    return found[0], found[-1]


def shape(flag: str, value: Any) -> tuple[int, ...]:
    return integers(flag, value, "lengths in array order, such as 1,3,224,224", range(1, 33), least=-1)


def span(flag: str, value: Any, wanted: str = "two different numbers as LO:HI") -> tuple[float, float]:
    low, high = numbers(flag, value, wanted, (2,))
    if low == high or not math.isfinite(high - low):
        raise refuse(flag, value, wanted)
    return low, high


def quantization(value: Any) -> tuple[float, int]:
    wanted = "SCALE,ZERO: a scale above 0 and a whole zero point, such as 0.0039,-128"
    scale, zero = numbers("--quantize", value, wanted, (2,))
    if scale <= 0 or not zero.is_integer() or abs(zero) > 2**31:
        raise refuse("--quantize", value, wanted)
    return scale, int(zero)


def color(flag: str, value: Any) -> tuple[int, int, int]:
    wanted = "a colour such as white, '#336699' or 51,102,153"
    if isinstance(value, str) and not re.fullmatch(r"[0-9,() ]+", value):
        from PIL import ImageColor

        try:
            value = ImageColor.getrgb(value.strip())
        except ValueError:
            raise refuse(flag, value, wanted) from None
    found = integers(flag, value, wanted, (1, 3), least=0)
    if max(found) > 255:
        raise refuse(flag, value, wanted)
    red, green, blue = found * (3 // len(found))
    return red, green, blue


def selection(flag: str, value: Any) -> str:
    """Check `3`, `0:16` or `0,5,9` (or an int, slice, range or list) and give its plain spelling."""
    if isinstance(value, slice | range):
        value = ":".join("" if part is None else str(part) for part in (value.start, value.stop, value.step))
    elif isinstance(value, Iterable) and not isinstance(value, str):
        value = ",".join(map(str, value))
    text = str(value).replace(" ", "")
    if not all(part and _SLICE.fullmatch(part) for part in text.split(",")):
        raise refuse(flag, value, "an index (3), a range (0:16) or a list (0,5,9)")
    return text


def subscripts(text: str) -> list[int | slice]:
    """The comma-separated parts of a checked selection."""
    return [
        slice(*(int(bound) if bound else None for bound in part.split(":"))) if ":" in part else int(part)
        for part in text.split(",")
    ]


def select(
    flag: str, text: str | None, count: int, nouns: str, error: type[ImgconvError] = ImgconvError
) -> Sequence[int]:
    """The indices that a selection keeps of `count` things. As in Python, a range stops at the end."""
    if text is None:
        return range(count)
    kept: list[range] = []
    for part in subscripts(text):
        if isinstance(part, slice):
            kept.append(range(count)[part])
        else:
            kept.append(range(part % count, part % count + 1) if -count <= part < count else range(0))
        if not kept[-1]:
            raise error(f"{flag} {text} is outside the {nouns} here, which are 0 to {count - 1}.")
    return kept[0] if len(kept) == 1 else [index for part in kept for index in part]


def spell(values: Iterable[float], separator: str = ",") -> str:
    """Numbers as the shortest text that reads back the same."""
    return separator.join(repr(float(value)).removesuffix(".0") for value in values)
