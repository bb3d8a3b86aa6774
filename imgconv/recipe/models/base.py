"""What the reader of one library's configs provides."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple

Config = dict[str, Any]
Fields = dict[str, Any]
"""Keywords of a `Recipe`."""

MODEL_FILE = "config.json"
"""It names the model, which tells the class where a transformers config does not."""


class Lacking(Exception):
    """A step that imgconv does not have. It holds the step's name, as the config spells it."""


class Context(NamedTuple):
    backend: str | None
    """As the user asked for it."""
    read_beside: Callable[[str], Any]
    """Gives the JSON file of that name beside the config, or None."""


class Translation(NamedTuple):
    fields: Fields
    notes: list[str]
    """Whose steps were followed, then anything that was assumed."""


class Library(NamedTuple):
    name: str
    files: tuple[str, ...]
    """Where a model's folder keeps the config, in the order that the library looks."""
    recognises: Callable[[Config], bool]
    translate: Callable[[Config, Context], Translation]
    has_backends: bool = False


def check_numbers(config: Config, keys: Iterable[str]) -> None:
    """Each of these settings that the config has must be a number, or a list or dict of them."""
    for key in keys:
        value = config.get(key)
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        if not all(part is None or (isinstance(part, Real) and math.isfinite(part)) for part in parts):
            raise ValueError(f"{key} must hold numbers, but it is {value!r:.60}")


def width_and_height(size: Any) -> tuple[int, int]:
    """Configs give one number, or a height and then a width."""
    height, width = size if isinstance(size, list | tuple) else (size, size)
    return width, height
