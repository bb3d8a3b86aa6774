"""Which items go to which output: the sources are paired with their fields, then sampled, split and shuffled."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, UsageError, counted, listed
from imgconv.core.remote import is_url
from imgconv.fields.field import Field
from imgconv.fields.table import create_fields
from imgconv.pipeline.samples import Item
from imgconv.pipeline.tolerance import nothing_converted
from imgconv.sources import selection
from imgconv.sources.find import find_sources
from imgconv.sources.options import SourceOptions
from imgconv.sources.source import Source

SPLIT = "{split}"
_LARGEST_HELD_SAMPLE = 200

Parts = dict[str | None, Iterable[Item]]
"""The items of each part of a split or, under None, of the whole."""


class Selection(NamedTuple):
    sample: int | None = None
    seed: int = 0
    shuffle: bool = False
    shares: selection.Shares | None = None
    has_parts: bool = False
    """Whether the output's name has a place for a part's."""
    group_column: str | int | None = None

    @classmethod
    def parse(
        cls,
        output: str,
        sample: int | None,
        seed: int,
        shuffle: bool,
        split: str | Mapping[str, float] | None,
        group_column: str | int | None,
    ) -> "Selection":
        if split is not None and SPLIT not in output:
            raise UsageError(
                f"--split writes an output for each part, so -o needs {SPLIT}, as in -o 'data/{SPLIT}.npz'."
            )
        if group_column is not None and split is None:
            raise UsageError("--group-column needs --split.")
        return cls(
            None if sample is None else notation.integer("--sample", sample),
            notation.integer("--seed", seed, least=-(2**53)),
            shuffle,
            None if split is None else selection.parse_shares(split),
            SPLIT in output,
            group_column,
        )

    @property
    def can_stream(self) -> bool:
        """Whether one pass over a compressed tar will do. A small sample waits in memory for the archive's end."""
        return not (self.shuffle or self.has_parts) and (self.sample or 0) <= _LARGEST_HELD_SAMPLE


@dataclass(frozen=True)
class Request:
    """Which images to read, and what travels with them."""

    inputs: list[str]
    options: SourceOptions
    field_flags: Mapping[str, Any]
    earlier: Mapping[str, Any]
    """What `--like` found, for the fields that inherit from it."""
    selection: Selection


class Plan:
    def __init__(self, request: Request) -> None:
        self.inputs, self.selection = request.inputs, request.selection
        self.listing = find_sources(request.inputs, request.options)
        self.fields = create_fields(self.listing, request.field_flags, request.earlier)
        self.notes: list[str] = []
        self._field_flags = request.field_flags

    @property
    def reads_urls(self) -> bool:
        named = [*self.inputs, *self.listing.containers, *self._field_flags.values()]
        listed_urls = (isinstance(entry, Source) and entry.is_remote for entry in self.listing.entries)
        return any(map(is_url, named)) or any(listed_urls)

    def parts(self, may_skip: bool) -> Parts:
        """Lists, where that needs no second pass over an archive, so that faults are found before any work."""
        chosen = self.selection
        if not (self.listing.complete or chosen.sample):
            return {None: self._paired()}
        items = (
            selection.sample(self._paired(), _name, chosen.sample, chosen.seed)
            if chosen.sample
            else list(self._paired())
        )
        if not items:
            raise self.listing.nothing_found(self.inputs)
        if chosen.sample and len(items) < chosen.sample:
            self.notes.append(
                f"--sample {chosen.sample} asks for more than the {counted(len(items), 'image')} there are"
            )
        if chosen.has_parts and not chosen.shares:
            items = [item if item.source.split else item._replace(problem=_IN_NO_PART) for item in items]
        if not may_skip:
            _refuse_faulty(items)
        if all(item.problem for item in items):
            raise nothing_converted([{"name": _name(items[0]), "reason": items[0].problem or ""}])
        if chosen.shuffle:
            items = selection.shuffled(items, _name, chosen.seed)
        return self._divided(items) if chosen.has_parts else {None: items}

    def _paired(self) -> Iterator[Item]:
        fields, usable = self.fields, False
        for source in self.listing:
            if not fields:
                yield Item(source, (), source.problem)
            elif not any(field.owns(source) for field in fields):
                item = self._item(source)
                usable = usable or not item.problem
                yield item
        for field in fields if usable else ():
            field.settle()

    def _item(self, source: Source) -> Item:
        try:
            return Item(source, tuple([field.pair(source) for field in self.fields]), source.problem)
        except ImageError as error:
            return Item(source, (), source.problem or str(error))

    def _divided(self, items: list[Item]) -> Parts:
        shares, seed = self.selection.shares, self.selection.seed
        usable = [item for item in items if not item.problem]
        if shares is None:
            names = [item.source.split or "" for item in usable]
            images = (source for source in self.listing if not any(field.owns(source) for field in self.fields))
            if left_out := sorted({source.split for source in images if source.split} - set(names)):
                self.notes.append(f"wrote nothing for {listed(left_out)}, of which no image was sampled or usable")
        else:
            strata = [tuple(map(_stratum, self.fields, item.annotations)) for item in usable]
            if self.selection.group_column is not None:
                names = selection.split_groups(
                    [self.listing.group(item.source) for item in usable], strata, shares, seed
                )
            else:
                names = selection.split(list(map(_name, usable)), strata, shares, seed)
            if sum(shares.values()) not in (1, 100):
                self.notes.append(
                    f"the shares of --split add up to {float(sum(shares.values())):g}, and count as a ratio"
                )
        parts: dict[str, list[Item]] = {name: [] for name in shares or dict.fromkeys(sorted(names))}
        for name, item in zip(names, usable, strict=True):
            parts[name].append(item)
        if empty := [name for name, own in parts.items() if not own]:
            raise ImgconvError(
                f"--split leaves {listed(empty)} empty, with {counted(len(usable), 'image')} to share. "
                "Give it a larger share, or leave it out."
            )
        for item in items:  # those that will be skipped are named in their own part's manifest, else the first's
            if item.problem:
                parts.get("" if shares else item.source.split or "", next(iter(parts.values()))).append(item)
        return dict(parts.items())


_IN_NO_PART = (
    f"it is not inside a folder that could name its {SPLIT}. To divide the images, add --split train=80,val=20."
)


def _name(item: Item) -> str:
    return item.source.name


def _stratum(field: Field, annotation: object) -> object:
    return field.stratum(annotation)


def _refuse_faulty(items: list[Item]) -> None:
    if faulty := [item for item in items if item.problem]:
        others = list(map(_name, faulty[1:]))
        more = f" {counted(len(others), 'more image')} cannot be used either: {listed(others)}." if others else ""
        raise ImgconvError(f"{faulty[0].source.path}: {faulty[0].problem}{more} --on-error skip leaves such files out.")
