"""How the viewing commands turn what they are given into tensors."""

import os
from dataclasses import dataclass, replace
from typing import Any

from imgconv.codecs.images import is_image_file
from imgconv.codecs.suffixes import without_suffix
from imgconv.containers.headers import Buffer
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import TENSOR_SUFFIXES, holds_tensors, open_arrays, open_folder, open_tensor
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError
from imgconv.recipe import Recipe
from imgconv.sources.folders import split_glob
from imgconv.sources.source import is_archive
from imgconv.view.options import ViewOptions

_BUFFER_FLAGS = ("dtype", "offset", "row_stride", "byte_order")


@dataclass(frozen=True)
class Reading:
    view: ViewOptions
    buffer: Buffer
    key: str | None = None

    @classmethod
    def parse(cls, **flags: Any) -> "Reading":
        """From the reading flags that the viewing commands share, as keywords. None means not given."""
        given = {name: value for name, value in flags.items() if value is not None}
        key, preset, like = (given.pop(name, None) for name in ("key", "preset", "like"))
        raw = {name: given.pop(name) for name in _BUFFER_FLAGS if name in given}
        if unknown := set(given) - set(ViewOptions.__dataclass_fields__):
            raise UsageError(f"unknown option {min(unknown)!r}.")
        if preset and like:
            raise UsageError("give --preset or --like, not both.")
        if preset or like:
            given["recipe"] = Recipe.preset(preset) if preset else Recipe.like(like) if is_path(like) else like
        if not isinstance(given.get("recipe"), Recipe | None):
            raise UsageError("like must be a path, and recipe a Recipe.")
        view = ViewOptions(**given)
        shape, dtype, recipe = view.shape, raw.get("dtype"), view.recipe
        if recipe and dtype is None and recipe.dtype != "native":
            dtype = recipe.dtype
        if recipe and recipe.size and shape is None:
            shape = (-1,)
        buffer = Buffer(
            shape,
            None if dtype is None else notation.word("--dtype", dtype, choices.STORED_DTYPES),
            notation.integer("--offset", raw.get("offset", 0), least=0),
            notation.integer("--row-stride", raw["row_stride"]) if "row_stride" in raw else None,
            notation.word("--byte-order", raw.get("byte_order", "little"), choices.BYTE_ORDERS),
            view.layout,
        )
        return cls(view, buffer, key)

    def tensor(self, source: Any, origin: str = "the array") -> Tensor:
        """One tensor, from a path or anything that NumPy takes for an array."""
        if not is_path(source):
            tensor = Tensor.of(source, origin)
            if tensor.dtype.hasobject:
                raise UsageError(f"{origin} is a {type(source).__name__}, not an array of numbers or a path.")
            return tensor.numeric()
        path, key = split_key(source)
        return open_tensor(path, key or self.key, self.buffer)

    def tensors(self, source: Any) -> list[Tensor]:
        """A folder gives one tensor for each file."""
        if is_path(source) and os.path.isdir(source):
            return open_folder(source, self.key, self.buffer)
        return [self.tensor(source)]

    def arrays(self, source: Any) -> list[Tensor]:
        """Every array in a file, unless a key picks one."""
        if not is_path(source) or self.key or split_key(source)[1] or os.path.isdir(source):
            return self.tensors(source)
        return open_arrays(source, self.buffer)

    def borrowing(self, other: Tensor) -> "Reading":
        """A bare buffer takes what it was not told from another tensor."""
        buffer = self.buffer
        return replace(
            self,
            buffer=replace(buffer, shape=buffer.shape or other.shape, dtype=buffer.dtype or other.dtype.name),
        )

    def is_images(self, source: Any) -> bool:
        """Whether a path leads to image files: one of them, a folder, an archive or a glob."""
        if not is_path(source):
            return False
        if os.path.isdir(source):
            return not holds_tensors(source)
        name = os.fspath(split_key(source)[0])
        return self.is_image(source) or is_archive(name) or (not os.path.exists(name) and split_glob(name) is not None)

    def is_image(self, source: Any) -> bool:
        """Whether a path is an image file rather than a tensor."""
        if not is_path(source) or not os.path.isfile(source):
            return False
        name = os.fspath(source)
        if name.lower().endswith(TENSOR_SUFFIXES) or (self.view.shape and self.buffer.dtype):
            return False
        return is_image_file(name) or without_suffix(name) != name


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def split_key(source: str | os.PathLike[str]) -> tuple[str | os.PathLike[str], str | None]:
    """`x.npz:masks` names one array of a file."""
    path, _, key = os.fspath(source).rpartition(":")
    if not os.path.exists(source) and os.path.isfile(path):
        return path, key
    return source, None
