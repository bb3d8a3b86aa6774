"""The kinds of file that hold or name many images. Each is a module of `formats/`, imported when first needed.

A table's module has `read(path, headings) -> Table`. An archive's has `is_stream(path)` and `READER`, a Reader with
`entries()`.
"""

from importlib import import_module
from typing import Any, Literal, NamedTuple

from imgconv.core import remote

Role = Literal["archive", "table", "tensor"]


class Kind(NamedTuple):
    module: str
    role: Role
    suffixes: tuple[str, ...]
    embeds: bool = True
    """Whether it can hold the images themselves."""

    def load(self) -> Any:
        return import_module(f"imgconv.sources.formats.{self.module}")


TEXT = Kind("delimited", "table", (".csv", ".tsv"), embeds=False)
TENSOR = Kind("tensors", "tensor", ())  # the containers' own table knows these
KINDS = (
    Kind("zips", "archive", (".zip",)),
    Kind("tars", "archive", (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")),
    Kind("parquet", "table", (".parquet", ".pq")),
    Kind("arrow", "table", (".arrow", ".feather")),
    Kind("json_lines", "table", (".jsonl", ".ndjson"), embeds=False),
    TEXT,
    TENSOR,
)
_SUFFIXES = tuple(suffix for kind in KINDS for suffix in kind.suffixes)


def kind_of(path: str) -> Kind | None:
    """By the name alone."""
    name = (remote.shown(path) if "://" in path else path).lower()
    return next(kind for kind in KINDS if name.endswith(kind.suffixes)) if name.endswith(_SUFFIXES) else None


def role_of(path: str) -> Role | None:
    kind = kind_of(path)
    return kind and kind.role


def is_archive(path: str) -> bool:
    return role_of(path) == "archive"
