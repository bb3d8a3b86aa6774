"""Telling by content, never by time, whether inputs have changed."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from imgconv import __version__
from imgconv.containers.manifest import stable_hash
from imgconv.core.threads import ordered_map
from imgconv.fields.field import Field
from imgconv.pipeline.decoding import Admit
from imgconv.pipeline.samples import Item
from imgconv.sources.source import Source

_DECODERS = ("imagecodecs", "pillow", "tifffile", "openexr", "pi_heif", "pydicom")
_WORTH_THREADS = 1 << 15
_LARGEST_PINNED = 1 << 25
_UNSURE = "unsure"


@cache
def decoder_versions() -> dict[str, str | None]:
    from importlib import metadata

    versions: dict[str, str | None] = {"imgconv": __version__}
    for name in _DECODERS:
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions


class Digester:
    """An item's digest is its source's, then one for each annotation that a worker reads, with spaces between."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.places = [place for place, field in enumerate(fields) if field.follows]

    def digest(self, item: Item) -> str:
        if item.problem:
            return "refused"
        parts = [item.source, *(item.annotations[place] for place in self.places)]
        return " ".join(part.digest() if isinstance(part, Source) else stable_hash(repr(part)) for part in parts)

    def digests(self, items: Iterable[Item], first: Source, jobs: int) -> list[str]:
        return list(ordered_map(self.digest, items, jobs if first.size >= _WORTH_THREADS else 1))

    def watch(self, item: Item, admit: Admit) -> "Watch":
        """Hold the item's files in memory, so that the bytes that are hashed are those that get converted."""
        sources = (
            [] if item.problem else [part for part in (item.source, *item.annotations) if isinstance(part, Source)]
        )
        size = sum(source.size for source in sources)
        if size > _LARGEST_PINNED:
            return Watch(item, self.digest(item), self)
        admit(size)
        if sources:
            item = item._replace(source=item.source.pinned(), annotations=tuple(map(_pinned, item.annotations)))
        return Watch(item, self.digest(item), None)


def _pinned(annotation: Any) -> Any:
    return annotation.pinned() if isinstance(annotation, Source) else annotation


class Watch(NamedTuple):
    item: Item
    before: str
    digester: Digester | None
    """Set if the files were too large to hold. They are then hashed again afterwards."""

    def digest(self, failed: bool = False) -> str:
        """Of what was converted. One that is not sure matches no file, so the next run converts it again."""
        if self.digester and (failed or self.digester.digest(self.item) != self.before):
            return _UNSURE
        return self.before


def content_of(digest: str) -> str | None:
    """The part of an item's digest that is its image's."""
    return None if digest == _UNSURE else digest.partition(" ")[0]
