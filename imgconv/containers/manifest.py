"""The JSON that describes an output: how it was made, what each sample is, and which files it owns."""

import dataclasses
import hashlib
import io
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import IO, Any

import numpy as np

from imgconv.containers.manifest_keys import PER_SAMPLE, Document, check_agreement, has_files
from imgconv.core import layouts
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.remote import Location, Url
from imgconv.recipe import Recipe

FORMAT_VERSION = 2
FOLDER_MANIFEST = "imgconv.json"

_BLOCKS, _BLOCK_BYTES = 256, 4096
_WHOLE = _BLOCKS * _BLOCK_BYTES
_ONE_REQUEST = 1 << 25
_SLICE = 10_000

Fingerprint = dict[str, Any]


@dataclass
class Manifest(Document):
    """The lists in PER_SAMPLE have one entry per sample."""

    recipe: Recipe | None
    """None where the output was not made from images, as with one-hot labels."""
    sizes: list[Any] = dataclasses.field(default_factory=list)

    def text(self) -> Iterator[str]:
        """The JSON in pieces, one key to a line, so that a million names are not held twice."""
        recipe = json.dumps(self.recipe.to_json() if self.recipe else None)
        yield f'{{\n"format_version": {FORMAT_VERSION},\n"recipe": {recipe}'
        for key in (entry.name for entry in dataclasses.fields(self)[1:]):
            value = getattr(self, key)
            if isinstance(value, list):
                yield f',\n"{key}": ['
                for start in range(0, len(value), _SLICE):
                    yield (", " if start else "") + json.dumps(value[start : start + _SLICE])[1:-1]
                yield "]"
            else:
                yield f',\n"{key}": {json.dumps(value)}'
        yield "\n}\n"

    def image_of(self, row: int) -> layouts.ImageShape:
        return layouts.ImageShape(*(self.image_shapes[row] if self.image_shapes else self.image_shape or ()))

    def sample_shape(self, row: int) -> tuple[int, ...]:
        """Of one sample's part of the main array, without N."""
        image = self.image_of(row)
        return self.recipe.sample_shape(image) if self.recipe else layouts.sample_shape(self.layout, image)

    def index_of(self, name: str) -> str | None:
        """For a ragged array, the array that gives each row's sample."""
        return self.arrays[name]["index"] if name in self.arrays else None

    def arrays_in_folder(self) -> list[str]:
        """`files` has these, in this order, for one sample after another."""
        if not self.arrays:  # version 1
            return ["images", "masks"][: len(self.files) // max(len(self.names), 1)]
        return [name for name, info in self.arrays.items() if has_files(name, info)]

    def of_file(self, index: int) -> "Manifest":
        """The manifest of one file in a folder output."""
        lists = {key: getattr(self, key) for key in PER_SAMPLE}
        one = replace(self, **{key: value and value[index : index + 1] for key, value in lists.items()})
        if one.image_shapes:
            one.image_shape = one.image_shapes[0]
            shape = self.sample_shape(index)
            one.shape = [1, *shape] if layouts.has_batch_axis(self.layout) else list(shape)
        return one

    def of_array(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Manifest | None":
        """The manifest as it applies to one array: masks share the images' names, and labels their classes."""
        if name == "labels" and self.recipe:
            return Manifest(None, list(shape), dtype.name, "flat", classes=self.classes)
        if name == "masks":
            layout = "nhw" if len(shape) == 3 else "ncdhw"
            return replace(
                self,
                recipe=Recipe(color="index", dtype="native", layout=layout),
                shape=list(shape),
                dtype=dtype.name,
                layout=layout,
                image_shape=[1, *shape[1:]] if len(shape) == 4 else [1, 1, *shape[1:]],
                whites=[None] * len(self.names),
                labels=None,
                classes=None,
                image_shapes=None,
                input_ranges=None,
                alpha=False,
            )
        fits = self.shape is not None and math.prod(shape) == math.prod(self.shape)
        return self if fits and name in ("images", "labels") else None

    def class_counts(self) -> dict[str, int] | None:
        if self.labels is None or self.classes is None:
            return None
        labels = np.array(self.labels, np.int64)
        counts = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @classmethod
    def parse(cls, text: bytes, origin: object) -> "Manifest":
        import msgspec

        try:
            check_version(vars(msgspec.json.decode(text, type=_Version)), origin)
            document = msgspec.json.decode(text, type=Document)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            # json also reads NaN and the file names that are not UTF-8, at five times the cost.
            return cls.from_json(_parse_json(text, origin), origin)
        return cls._checked(document, origin)

    @classmethod
    def from_json(cls, document: Any, origin: object) -> "Manifest":
        import msgspec

        check_version(document, origin)
        try:
            return cls._checked(msgspec.convert(document, Document), origin)
        except msgspec.ValidationError as error:
            raise _damaged(origin, error) from error

    @classmethod
    def _checked(cls, document: Document, origin: object) -> "Manifest":
        try:
            check_agreement(document)
            recipe = None if document.recipe is None else Recipe(**document.recipe)
        except (ImgconvError, TypeError, ValueError) as error:
            raise _damaged(origin, error) from error
        return cls(**vars(replace(document, recipe=recipe)))


@dataclass
class _Version:
    format_version: int


def _damaged(origin: object, cause: Exception) -> ImgconvError:
    return ImgconvError(f"{origin} is damaged ({cause}). Convert the images again.")


def check_version(document: Any, origin: object) -> None:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise ImgconvError(f"{origin} was not written by imgconv: it has no format_version.")
    if version > FORMAT_VERSION:
        raise ImgconvError(f"{origin} has format version {version}, from a later imgconv. Upgrade imgconv.")


def stable_hash(*parts: Any) -> str:
    """A hash of anything that JSON can hold, the same on every machine."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:32]


def read_json(path: Location) -> Any:
    with os_errors("read", path):
        return _parse_json(path.read_bytes(), path)


def _parse_json(text: bytes, origin: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ImgconvError(f"{origin} is not valid JSON ({error}).") from error


def fingerprint(path: Location) -> Fingerprint:
    """A file's size and a hash of evenly spaced blocks: all of it up to 1 MiB."""
    size = path.stat().st_size
    starts = [block * (size - _BLOCK_BYTES) // (_BLOCKS - 1) for block in range(_BLOCKS)] if size > _WHOLE else []
    if not starts:
        return {"size": size, "hash": _hash([path.read_bytes()])}
    if isinstance(path, Url):
        return {"size": size, "hash": _remote_hash(path, path.version(), tuple(starts))}
    with open(path, "rb", buffering=0) as file:
        return {"size": size, "hash": _hash(_blocks_at(file, starts))}


@lru_cache(maxsize=1024)
def _remote_hash(url: Url, version: str, starts: tuple[int, ...]) -> str:
    """It may take a request for each block, so it is worked out once for each `version` of a file."""
    if starts[-1] < _ONE_REQUEST:
        return _hash(_blocks_at(io.BytesIO(url.read_bytes()), starts))
    return _hash(url.read_ranges(list(starts), _BLOCK_BYTES))


def _blocks_at(file: IO[bytes], starts: Iterable[int]) -> Iterator[bytes]:
    for start in starts:
        file.seek(start)
        yield file.read(_BLOCK_BYTES)


def _hash(blocks: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(blocks)).hexdigest()[:32]


def is_unchanged(path: Location, recorded: Fingerprint) -> bool:
    try:
        return path.is_file() and fingerprint(path) == recorded
    except (OSError, ValueError):
        return False
