"""The sources of one conversion, each paired with its label and mask, then sampled."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from imgconv.codecs.images import is_image_file
from imgconv.codecs.suffixes import IMAGE_SUFFIXES
from imgconv.core import order
from imgconv.core.errors import ImgconvError, UsageError, counted, listed
from imgconv.core.text import PathLike
from imgconv.sources.listing import Listing
from imgconv.sources.source import Source

if TYPE_CHECKING:
    from imgconv.fields.classes import Classes
    from imgconv.fields.labels import FolderLabels, Labels, TableLabels
    from imgconv.fields.masks import Masks


class Dataset:
    """Iterating over it gives every file that is read."""

    def __init__(self, listing: Listing, extra_files: Iterable[PathLike]) -> None:
        self.listing = listing
        self.extra_files = [os.fspath(path) for path in extra_files]
        self.labeller: FolderLabels | TableLabels | None = None
        self.masks: Masks | None = None
        self.labels = cache(self._labels)

    def add_labels(
        self,
        labels: PathLike,
        classes: "Classes",
        name_column: str | int | None,
        label_column: str | int | None,
    ) -> None:
        from imgconv.fields.classes import classes_file, read_classes
        from imgconv.fields.labels import FolderLabels, TableLabels

        names = read_classes(classes)
        self.extra_files += filter(None, [classes_file(classes)])
        if isinstance(labels, str) and labels.lower() == "folders":
            if name_column is not None or label_column is not None:
                raise UsageError("--name-column and --label-column are for --labels FILE.")
            self.labeller = FolderLabels(names, self.listing.subfolders())
        else:
            self.labeller = TableLabels(labels, names, name_column, label_column, self.listing.base)
            self.extra_files += [] if labels == "-" else [os.fspath(labels)]

    def add_masks(self, folder: PathLike) -> None:
        from imgconv.fields.masks import Masks

        self.masks = Masks(folder)

    def _labels(self) -> "Labels":
        assert self.labeller
        return self.labeller.finish()

    def sources(self, sample: int | None, seed: int, may_skip: bool) -> Iterable[Source]:
        """A list where that needs no second pass over an archive, so that faults are found before work."""
        found: Iterable[Source] = map(self._paired, self.listing) if self.labeller or self.masks else self.listing
        if sample is not None:
            found = order.sample(found, lambda source: source.name, sample, seed)
        elif self.listing.complete:
            found = list(found)
        else:
            return iter(found)
        faulty = [] if may_skip else [source for source in found if source.problem]
        if faulty:
            others = [source.name for source in faulty[1:]]
            more = f" {counted(len(others), 'more image')} cannot be used either: {listed(others)}." if others else ""
            raise ImgconvError(f"{faulty[0].path}: {faulty[0].problem}{more} --on-error skip leaves such files out.")
        if self.labeller and found:
            self.labels()
        return found

    def _paired(self, source: Source) -> Source:
        if self.labeller and (problem := self.labeller.problem(source.name)):
            return source._replace(problem=problem)
        return self.masks.pair(source) if self.masks and not source.problem else source

    def __iter__(self) -> Iterator[str]:
        yield from self.listing.files()
        yield from self.masks.listing.files() if self.masks else ()
        yield from self.extra_files

    def at_risk(self, targets: Iterable[Path]) -> list[str]:
        """The inputs that an output could be. Images, which may be millions, count only if a target is one."""
        if any(map(is_image_file, targets)):
            return list(self)
        return [path for path in self if path.rpartition(".")[2].lower() not in IMAGE_SUFFIXES]

    def folders(self) -> list[str]:
        return [*self.listing.folders, *(self.masks.listing.folders if self.masks else ())]
