"""How a recipe's field is declared: its type, its default, and the flag that stands for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from imgconv.core import notation

Held = TypeVar("Held", covariant=True)
Given = TypeVar("Given", contravariant=True)


class Parsed(Protocol[Held, Given]):
    """Tells a type checker that a field holds a `Held`, and takes a `Given`, the flag's text or None."""

    def __get__(self, recipe: object, owner: object) -> Held: ...

    def __set__(self, recipe: object, value: Given | str | None) -> None: ...


class Flag(NamedTuple):
    heading: str
    help: str
    parse: Callable[[str, Any], object]
    metavar: str | None
    """None for a switch, or for one of some words."""
    words: Sequence[str] = ()


def flag_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def value(
    heading: str, metavar: str | None, parse: Callable[[str, Any], object], help: str, default: Any = None
) -> Any:
    return field(default=default, metadata={"flag": Flag(heading, help, parse, metavar)})


def word(heading: str, words: Iterable[str], help: str, optional: bool = False) -> Any:
    """`{}` in the help stands for the words. The first is the default, unless the field is optional."""
    choices = tuple(words)
    flag = Flag(heading, help.format(", ".join(choices)), partial(notation.word, choices=choices), None, choices)
    return field(default=None if optional else choices[0], metadata={"flag": flag})
