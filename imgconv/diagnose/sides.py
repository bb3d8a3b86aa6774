"""The two things that `diff` is given, and the arrays in each."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from imgconv.containers.folders import holds_tensors, name_in, tensor_files
from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import choose
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.diagnose.borrowing import Opened
from imgconv.diagnose.groups import arrays_of
from imgconv.diagnose.images import image_files, image_tensor, is_in_memory_image
from imgconv.view.options import ViewOptions
from imgconv.view.reading import Reading, is_path

_OWN_FLAGS = (
    "shape",
    "dtype",
    "key",
    "quantize",
    "layout",
    "offset",
    "row_stride",
    "byte_order",
    "pixel_format",
    "frame",
)


@dataclass(frozen=True)
class Side:
    name: str
    """A or B."""
    source: Any
    reading: Reading

    @property
    def is_image(self) -> bool:
        return self.reading.is_image(self.source) or is_in_memory_image(self.source)

    @property
    def is_folder(self) -> bool:
        return is_path(self.source) and os.path.isdir(self.source)

    @property
    def view(self) -> ViewOptions:
        return self.reading.view

    @cached_property
    def arrays(self) -> list[Opened]:
        """Those of a file. A pipe is read only once."""
        if self.is_image:
            return [image_tensor(self.source)]
        try:
            return list(arrays_of(self.source, self.reading) if is_path(self.source) else [self._given()])
        except NeedsShape as bare:
            # A new one has no traceback, whose frames would keep the file mapped, and so locked on Windows.
            return [NeedsShape(bare.file, bare.buffer, bare.notes)]

    def _given(self) -> Tensor:
        return self.reading.tensor(self.source, self.name)

    @property
    def numeric(self) -> list[Tensor]:
        return [array for array in self.arrays if isinstance(array, Tensor) and array.is_numeric]

    def main(self) -> Opened:
        """The array that a key names, or the evident one."""
        if self.arrays and isinstance(bare := self.arrays[0], NeedsShape):
            return bare
        return choose([array for array in self.arrays if isinstance(array, Tensor)], None, str(self.source))

    @property
    def has_main(self) -> bool:
        if self.is_folder:
            return False
        arrays = self.arrays
        try:
            return len(arrays) < 2 or bool(self.main())
        except ImgconvError:
            return False

    def members(self, notes: list[str]) -> dict[str, Callable[[], Opened]]:
        """Every numeric array of a file or a folder, by name. An image is decoded when it is asked for."""
        if not self.is_folder:
            notes += [note for array in self.arrays for note in array.notes]
            return {array.name: partial(replace, array) for array in self.numeric}
        if holds_tensors(self.source):
            paths, left_out = tensor_files(self.source)
            notes += left_out
        else:
            paths = image_files(self.source)
        members: dict[str, Callable[[], Opened]] = {}
        for path in paths:
            name, file = name_in(self.source, path), replace(self, source=path)
            name += path.suffix if name in members else ""
            if file.is_image or len(file.arrays) == 1:
                members[name] = partial(Side.main, file) if not file.is_image else partial(image_tensor, path)
            else:
                members |= {f"{name}/{key}": array for key, array in file.members(notes).items()}
        return members

    def restored(self, tensor: Tensor) -> Tensor:
        """With `--quantize` undone."""
        return tensor.dequantized(*self.view.quantize) if self.view.quantize else tensor


def parse_sides(a: Any, b: Any, flags: dict[str, Any]) -> tuple[Side, Side]:
    """`shape` and its kin describe B, and `a_shape` and its kin describe A."""
    if all(is_path(source) and source == "-" for source in (a, b)):
        raise UsageError("stdin (-) can be read only once.")
    own = {name: flags.get(f"a_{name}") for name in _OWN_FLAGS}
    shared = {name: value for name, value in flags.items() if name.removeprefix("a_") not in own or name in own}
    reading = Reading.parse(**shared)
    other = Side("B", *reading.for_source(b))
    one = Side("A", *Reading.parse(**shared | own).for_source(a))
    if other.is_image and not one.is_image and not any(own.values()):  # only the tensor can need describing
        return Side("A", *reading.for_source(a)), other
    return _with_key(one, reading.key), other


def _with_key(side: Side, key: str | None) -> Side:
    """B's key also picks from A, if A has such an array."""
    if key is None or side.reading.key or side.is_image or not is_path(side.source):
        return side
    keyed = replace(side, reading=replace(side.reading, key=key))
    if side.is_folder:
        return keyed
    try:
        return keyed if Path(side.source).is_file() and keyed.arrays else side
    except ImgconvError:
        return side
