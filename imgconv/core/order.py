"""The order of sources, and repeatable samples of them. Neither depends on the machine."""

import hashlib
import heapq
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_DIGITS = re.compile("([0-9]+)")


def part_key(part: str) -> str:
    """Natural order for one path part, as a single string: a million of them must sort quickly.

    A digit run becomes a NUL (so it sorts before any text), its length and its digits.
    """
    pieces = _DIGITS.split(part.lower() if part.isascii() else unicodedata.normalize("NFC", part).casefold())
    for index in range(1, len(pieces), 2):
        digits = pieces[index].lstrip("0")
        pieces[index] = f"\0{chr(len(digits) + 1)}{digits}"
    return f"{''.join(pieces)}\0\0{part}"


def path_key(name: str) -> list[str]:
    return [part_key(part) for part in name.split("/")]


def sample(items: Iterable[T], name: Callable[[T], str], count: int, seed: int) -> list[T]:
    """In their own order, the `count` items with the least SHA-256 of `SEED:name`."""

    def rank(entry: tuple[int, T]) -> bytes:
        return hashlib.sha256(f"{seed}:{name(entry[1])}".encode("utf-8", "surrogateescape")).digest()

    kept = heapq.nsmallest(count, enumerate(items), key=rank)
    return [item for _, item in sorted(kept, key=lambda entry: entry[0])]
