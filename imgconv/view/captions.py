"""The line under each tile."""

import os
from collections.abc import Sequence

from imgconv.core.errors import ImgconvError, UsageError, counted
from imgconv.core.text import PathLike, lines, read_text
from imgconv.view.series import Entry
from imgconv.view.words import CAPTIONS


class Captions:
    """A kind of caption, a file with a line for each sample, or a list with a text for each tile."""

    def __init__(self, given: PathLike | Sequence[object] | None) -> None:
        self.kind = "auto"
        self.file: str | None = None
        self.for_tiles: list[str] | None = None
        self._lines: list[str] = []
        self._by_place: dict[int, str] = {}
        if isinstance(given, str) and given.strip().lower() in CAPTIONS:
            self.kind = given.strip().lower()
        elif isinstance(given, str | os.PathLike):
            self.file = os.fspath(given)
            if self.file != "-" and not os.path.exists(given):
                raise UsageError(f"--captions takes one of {', '.join(CAPTIONS)}, or a text file, not {self.file!r}.")
            self._lines = [line.strip() for line in lines(read_text(given))]
        elif given is not None:
            self.for_tiles = list(map(str, given))

    def fit(self, count: int, chosen: Sequence[int]) -> None:
        """A file has a line for each of `count` samples, or for each chosen one. Empty lines count only if needed."""
        if self.file is None:
            return
        filled = [line for line in self._lines if line]
        for texts in (filled, self._lines[:-1] if not self._lines[-1] else self._lines):
            if len(texts) in (count, len(chosen)):
                self._by_place = dict(zip(range(count) if len(texts) == count else chosen, texts, strict=True))
                return
        raise ImgconvError(
            f"{self.file} has {counted(len(filled), 'line')} for {counted(count, 'sample')}. "
            "Give one caption to a line, with no header."
        )

    def of(self, entry: Entry, place: int, file_name: str | None) -> str:
        """`place` counts the samples of all inputs. One that has no name takes its `file_name`, if that is given."""
        if self.file:
            return self._by_place[place]
        subject, sample = entry.subject, entry.sample
        name = entry.name and entry.name + subject.page_tag(sample).replace("_", " ")
        if name and subject.manifest and subject.manifest.patches and subject.projected != "samples":
            name += " {},{}".format(*subject.manifest.patches[sample])
        if name is None and file_name:
            name = file_name + (f" {sample}" if subject.frames.count > 1 else "")
        is_alone = subject.frames.count == 1 and subject.per_sample > 1 and not entry.name
        index = "" if is_alone else str(sample if subject.frames.count > 1 else entry.row)
        if self.kind == "auto":
            has_labels = subject.manifest is not None and subject.manifest.labels is not None
            return (has_labels and entry.label) or name or (index if subject.per_sample > 1 else "")
        wanted = {"none": "", "index": index, "name": name, "label": entry.label}[self.kind]
        if wanted is None:
            subject.remarks.append(f"{subject.origin} has no {self.kind}s in a manifest, so its captions are indices")
        return index if wanted is None else wanted
