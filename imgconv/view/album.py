"""What to-image draws from one input: its pictures and their names, in memory or as files."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from imgconv.codecs.encoders import Encoder
from imgconv.containers.names import output_names
from imgconv.containers.staging import Staging
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.page import Array
from imgconv.core.remote import locate
from imgconv.core.text import PathLike
from imgconv.core.threads import ordered_map, worker_count
from imgconv.view import render
from imgconv.view.bands import write_bands
from imgconv.view.colormaps import label_palette
from imgconv.view.interpret import interpret
from imgconv.view.originals import Originals
from imgconv.view.reading import Reading
from imgconv.view.render import Picture, Tally
from imgconv.view.saving import save
from imgconv.view.series import Entry, TensorSeries, merged_notes, subjects_of
from imgconv.view.stitch import Stitched, stitch

Progress = Callable[[int, int | None], None]

_IN_FLIGHT = 1 << 25


class _Staged(NamedTuple):
    path: Path
    name: str
    tag: str


class Album:
    def __init__(self, source: Any, reading: Reading, patches: PathLike | None = None, jobs: int | None = None) -> None:
        """With `patches`, the samples are stitched into one picture per source."""
        self._jobs = jobs
        self.series = TensorSeries(source, reading.guessing())
        self.tally = Tally()
        self._entries: list[Entry] = []
        self._stitched: list[Stitched] = []
        self._manifests, self._inputs = self.series.manifests(), list(self.series.files())
        if patches is None:
            self._entries = self.series.entries(self.series.chosen())
            self.subjects, self.count = subjects_of(self._entries), self.series.total
            interpret(self.subjects)
        else:
            self._stitched, self.subjects, manifest = stitch(self.series, patches)
            self.count = len(self._stitched)
            self._manifests.append(manifest)

    def pictures(self) -> Iterator[Picture]:
        for entry in self._entries:
            yield from render.pictures(entry.subject, entry.sample, self.tally)
        for stitched in self._stitched:
            bands = list(stitched.bands(self.tally, self._jobs))
            yield bands[0]._replace(pixels=np.concatenate([band.pixels for band in bands]))

    def write_file(self, output: PathLike, encoder: Encoder, fsync: bool, overwrite: bool) -> None:
        if self.count > 1:
            raise ImgconvError(
                f"{self.series.path or 'the array'} holds {self.count:,} pictures as {self.subjects[0].frames.layout}, "
                f"but {locate(output)} is one file. Pick a sample with --select, write them all with -o DIR/, or draw "
                "them together with `imgconv grid`."
            )
        file = io.BytesIO()
        if self._stitched:
            self._write_stitched(self._stitched[0], file, encoder)
        else:
            file.write(_encoded(next(self.pictures()), encoder))
        save(file.getvalue(), output, self._inputs, fsync, Originals(self._manifests, encoder.format, overwrite))

    def write_folder(
        self, output: PathLike, encoder: Encoder, fsync: bool, overwrite: bool, progress: Progress | None
    ) -> list[str]:
        """Gives the files."""
        folder, originals = locate(output), Originals(self._manifests, encoder.format, overwrite)
        is_undescribed = self.series.is_folder and not self._manifests
        with Staging(self._inputs, fsync) as staging:
            staged = []
            with os_errors("write in", folder):
                for file in self._staged(lambda: staging.temporary(folder), encoder):
                    staged.append(file)
                    if progress:
                        progress(1, self.count)
            names = output_names([file.name for file in staged], [file.tag for file in staged], f".{encoder.format}")
            targets = [folder / name for name in names]
            for file, target in zip(staged, targets, strict=True):
                if isinstance(target, Path):
                    originals.spare(target, file.path, is_named=False, is_undescribed=is_undescribed)
                staging.place(file.path, target)
            staging.commit()
        return [target.as_posix() if isinstance(target, Path) else str(target) for target in targets]

    def notes(self, format: str) -> list[str]:
        subjects, labels = self.subjects, self.tally.labels
        notes = [*merged_notes(subjects), *self.tally.notes()]
        if format == "jpg" and any(subject.is_color and len(subject.channels) == 4 for subject in subjects):
            notes.append("dropped the alpha channel, which JPEG cannot hold")
        if any(subject.loses_depth for subject in subjects):
            notes.append("reduced 16-bit data to 8 bits; --depth 16 keeps it")
        if labels and max(labels) > 255 and subjects[0].depth == 8 and not subjects[0].options.argmax:
            notes.append(f"the classes go up to {max(labels)}, so some share a colour; --depth 16 keeps their numbers")
        return notes

    def _staged(self, new_path: Callable[[], Path], encoder: Encoder) -> Iterator[_Staged]:
        def encoded(entry: Entry) -> tuple[Entry, list[tuple[str, bytes]], Tally]:
            tally = Tally()
            pictures = render.pictures(entry.subject, entry.sample, tally)
            return entry, [(picture.tag, _encoded(picture, encoder)) for picture in pictures], tally

        workers = max(1, min(worker_count(self._jobs), _IN_FLIGHT // self.subjects[0].frames.sample_size))
        with closing(ordered_map(encoded, self._entries, workers)) as results:
            for entry, files, tally in results:
                self.tally.add(tally)
                for tag, data in files:
                    (path := new_path()).write_bytes(data)
                    yield _Staged(path, self._name(entry), entry.subject.page_tag(entry.sample) + tag)
        for stitched in self._stitched:
            with open(path := new_path(), "wb") as file:
                self._write_stitched(stitched, file, encoder)
            yield _Staged(path, stitched.name, stitched.tag)

    def _write_stitched(self, stitched: Stitched, file: BinaryIO, encoder: Encoder) -> None:
        depth = stitched.patches[0].entry.subject.depth
        encoder = Encoder.parse(encoder.format, depth, encoder.compression, encoder.quality)
        bands = stitched.bands(self.tally, self._jobs)
        first = next(bands)
        write_bands(file, encoder, (band.pixels for band in chain([first], bands)), stitched.height, _palette(first))

    def _name(self, entry: Entry) -> str:
        frames = entry.subject.frames
        index = str(entry.sample).zfill(max(len(str(frames.count - 1)), 4))
        is_one_of_many = len(self.series.tensors) > 1 or self.series.is_folder
        return entry.name or (frames.tensor.name + f"_{index}" * (frames.count > 1) if is_one_of_many else index)


def _palette(picture: Picture) -> Array | None:
    return label_palette() if picture.indexed else None


def _encoded(picture: Picture, encoder: Encoder) -> bytes:
    return encoder.encode(picture.pixels, _palette(picture))
