"""Going through what `inspect` is given: tensor files, bare bytes and images."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from imgconv.containers.candidates import candidates
from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import choose
from imgconv.core.errors import ImgconvError, UsageError, listed
from imgconv.diagnose.description import describe, sliced
from imgconv.diagnose.expectations import Expectations
from imgconv.diagnose.groups import arrays_of
from imgconv.diagnose.images import is_in_memory_image
from imgconv.diagnose.inspection import Guess, Inspection
from imgconv.diagnose.survey import Surveyor
from imgconv.sources.kinds import kind_of
from imgconv.view.options import ViewOptions
from imgconv.view.reading import Reading, is_path


@dataclass(frozen=True)
class Inspector:
    reading: Reading
    expected: Expectations
    values: str | None
    strict: bool
    thumbnails: bool
    surveyor: Surveyor
    inspection: Inspection = field(default_factory=Inspection)

    @property
    def needs_one_array(self) -> bool:
        return self.expected != Expectations() or bool(self.values)

    def inspect(self, sources: list[Any]) -> Inspection:
        images = []
        for source in sources:
            plain, reading = self.reading.for_source(source)
            if reading.is_images(plain) or is_in_memory_image(plain) or _is_image_table(plain):
                images.append(plain)
            else:
                self._add_file(plain, reading)
        if images and self.needs_one_array:
            raise UsageError("--values and the --expect flags are for tensors, not for images.")
        inspection = self.inspection
        if paths := [os.fspath(image) for image in images if is_path(image)]:
            inspection.folders.append(self.surveyor.of_paths(paths, inspection.notes))
        if in_memory := [image for image in images if not is_path(image)]:
            inspection.folders.append(self.surveyor.of_images(in_memory, inspection.notes))
        if self.strict:
            inspection.failures += _image_faults(inspection)
        inspection.notes = list(dict.fromkeys(inspection.notes))
        return inspection

    def _add_file(self, source: Any, reading: Reading) -> None:
        try:
            arrays = arrays_of(source, reading)
        except NeedsShape as bare:
            if bare.buffer.shape or (self.needs_one_array and not bare.buffer.dtype):
                raise
            self._add_bare(bare)
            return
        # Flags speak of a file's main array. Its labels and names are only described.
        is_folder = is_path(source) and os.path.isdir(source)
        main = arrays if len(arrays) < 2 or is_folder else self._main(arrays, source)
        for tensor in main if self.values else arrays:
            if tensor.dtype.hasobject and len(arrays) == 1:
                tensor.numeric()  # refuses it, with the way out
            label = tensor.origin if len(arrays) == 1 or is_folder else f"{tensor.origin}:{tensor.name}"
            if len(main) == len(arrays) or any(tensor is other for other in main):
                self._add_array(tensor, label, reading.view, self.expected)
            else:
                self._add_array(tensor, label, ViewOptions(), Expectations(finite=self.expected.finite))

    def _main(self, arrays: list[Tensor], source: Any) -> list[Tensor]:
        try:
            return [choose(arrays, None, source)]
        except ImgconvError:
            if self.values or replace(self.expected, finite=False) != Expectations():
                raise
            return []

    def _add_array(self, tensor: Tensor, label: str, view: ViewOptions, expected: Expectations) -> None:
        info = describe(tensor, view, self.surveyor.workers)
        if self.values:
            info.values = sliced(tensor.reshaped(info.shape), self.values).tolist()
        elif self.thumbnails and info.layout:
            from imgconv.diagnose.pictures import thumbnails

            info.thumbnails = thumbnails(tensor, view)
        self.inspection.arrays.append(info)
        failures = [*expected.failures(info, tensor.dtype), *(info.warnings if self.strict else ())]
        self.inspection.failures += [f"{label}: {failure}" for failure in failures]
        self.inspection.notes += tensor.notes

    def _add_bare(self, bare: NeedsShape) -> None:
        file = bare.file
        guesses = [
            Guess(file.origin, way.dtype, way.shape, way.byte_order, way.layout, way.flags())
            for way in candidates(file, bare.buffer)
        ]
        if bare.buffer.dtype and not guesses:
            vector = bare.as_vector().noted(f"nothing in {file.origin} looks like a picture, so it is read as a vector")
            self._add_array(vector, file.origin, ViewOptions(), self.expected)
            return
        if self.needs_one_array:
            raise bare
        self.inspection.candidates += guesses
        self.inspection.notes += bare.notes
        if not guesses:
            self.inspection.notes.append(
                f"{file.origin} is {file.size:,} bare bytes, and nothing in them looks like a picture; "
                "--dtype float32 reads them as a vector of that type"
            )
        if self.strict:
            self.inspection.failures.append(f"{file.origin}: it cannot be checked without --shape and --dtype")


def _is_image_table(source: Any) -> bool:
    """A text table is not counted: it may hold a tensor's numbers."""
    kind = kind_of(os.fspath(source)) if is_path(source) else None
    return kind is not None and kind.role == "table" and kind.embeds


def _image_faults(inspection: Inspection) -> Iterator[str]:
    for folder in inspection.folders:
        yield from (f"{entry['name']} is unreadable: {entry['reason'].rstrip('.')}" for entry in folder.unreadable)
        yield from (f"duplicates, with the same pixels: {listed(names)}" for names in folder.duplicates)
