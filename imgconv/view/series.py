"""One input of to-image or grid as numbered rows: a tensor's samples, or a folder's files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from imgconv.containers.manifest import Manifest
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.sources import selection
from imgconv.view.options import ViewOptions
from imgconv.view.reading import Reading, is_folder, is_path
from imgconv.view.rows import as_pictures
from imgconv.view.subject import Subject, describe


class Entry(NamedTuple):
    """A sample to draw."""

    subject: Subject
    sample: int
    row: int
    name: str | None = None
    label: str | None = None


class Series:
    path: str | None = None
    view: ViewOptions
    own_flags: frozenset[str] = frozenset()
    """Those given in brackets, for this input alone."""
    noun: str
    """What its rows are, for messages."""
    notes: list[str]
    total = 0
    """How many pictures the rows that were given to `entries` hold."""

    @property
    def count(self) -> int:
        raise NotImplementedError

    @property
    def names(self) -> Sequence[str] | None:
        """One for each row, if they have any."""
        raise NotImplementedError

    def specimen(self) -> Tensor:
        """The first tensor, by which to judge them all."""
        raise NotImplementedError

    def entries(self, rows: Sequence[int], room: int | None = None) -> list[Entry]:
        """The samples of these rows, or just enough of them for `room` pictures."""
        raise NotImplementedError

    def files(self) -> Iterator[str]:
        raise NotImplementedError

    @property
    def heading(self) -> str | None:
        return self.path and PurePath(self.path).name.removesuffix(".npy")

    def chosen(self) -> Sequence[int]:
        """The rows that `--select` and then `--sample` keep. Named rows are sampled as to-npy samples them."""
        rows, names = notation.select("--select", self.view.select, self.count, self.noun), self.names
        if not self.view.sample:
            return rows
        seed = self.view.seed or 0
        return selection.sample(rows, lambda row: names[row] if names else str(row), self.view.sample, seed)


class TensorSeries(Series):
    def __init__(self, source: Any, reading: Reading, origin: str = "the array") -> None:
        source, own = reading.for_source(source)
        self.path = os.fspath(source) if is_path(source) else None
        self.key, self.view, self.own_flags, self.notes = own.key, own.view, own.own_flags, []
        self.is_folder = is_folder(self.path)
        tensors = own.tensors(source, origin)
        grids = None
        if own.view.recipe and own.view.recipe.patchify and self.path and os.path.isfile(self.path):
            arrays = replace(own, key=None).arrays(source)
            grids = next((array.whole() for array in arrays if array.name == "image_grid_thw"), None)
        self.tensors = [picture for tensor in tensors for picture in as_pictures(tensor, own.view, grids)]
        self.noun = "samples" if len(self.tensors) == 1 else "files"

    @property
    def count(self) -> int:
        if len(self.tensors) > 1:
            return len(self.tensors)
        return describe(self.tensors[0], self.view).frames.count

    @cached_property
    def names(self) -> Sequence[str] | None:
        if len(self.tensors) > 1 or (self.is_folder and self.count == 1):
            return [(_names(tensor, 1) or [tensor.name])[0] for tensor in self.tensors]
        return _names(self.tensors[0], self.count)

    @property
    def heading(self) -> str | None:
        return f"{super().heading}:{self.key}" if self.key and self.path else super().heading

    def specimen(self) -> Tensor:
        return self.tensors[0]

    def files(self) -> Iterator[str]:
        return (tensor.origin for tensor in self.tensors)

    def manifests(self) -> list[Manifest]:
        return [tensor.manifest for tensor in self.tensors if tensor.manifest]

    def entries(self, rows: Sequence[int], room: int | None = None) -> list[Entry]:
        entries: list[Entry] = []
        self.total = 0
        is_one = len(self.tensors) == 1
        for index in [0] if is_one else rows:
            subject = describe(self.tensors[index], self.view)
            subject.samples = rows if is_one else subject.samples
            before, self.total = self.total, self.total + len(subject.drawn) * subject.per_sample
            if room is not None and subject.projected != "samples":
                subject.samples = subject.samples[: max(0, -(-(room - before) // subject.per_sample))]
            entries += (entry_of(subject, sample, sample if is_one else index) for sample in subject.drawn)
        return entries


def entry_of(subject: Subject, sample: int, row: int) -> Entry:
    manifest = subject.manifest
    if manifest is None:
        return Entry(subject, sample, row)
    index = manifest.labels[sample] if manifest.labels else -1
    label = manifest.classes[index] if manifest.classes and index >= 0 else None
    return Entry(subject, sample, row, manifest.names[sample], label)


def subjects_of(entries: list[Entry]) -> list[Subject]:
    return list(dict.fromkeys(entry.subject for entry in entries))


def merged_notes(subjects: list[Subject]) -> list[str]:
    """A folder of tensors would say the same of every file."""
    notes = list(dict.fromkeys(note for subject in subjects for note in subject.notes))
    return notes if len(notes) <= 6 else [*notes[:3], f"and {len(notes) - 3:,} more such notes, for the other files"]


def _names(tensor: Tensor, count: int) -> list[str] | None:
    return tensor.manifest.names if tensor.manifest and len(tensor.manifest.names) == count else None
