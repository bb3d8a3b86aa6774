"""What every tensor format provides. Each has a file in `formats/` and a row in `table.py`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import IO

from imgconv.containers.buffer import Buffer
from imgconv.containers.manifest import Fingerprint, Manifest
from imgconv.containers.storage import File
from imgconv.containers.streams import Stream, as_bytes
from imgconv.containers.tensor import Tensor
from imgconv.core.page import Array
from imgconv.recipe import Recipe


@dataclass(frozen=True)
class Heading:
    """What is known of a file before its first value is written."""

    name: str
    """The main array's key."""
    main: Stream
    """Its type, shape and count. The blocks come through `Packer.append`."""
    stem: str = ""
    """The file's name without its extension."""
    recipe: Recipe | None = None
    classes: list[str] | None = None
    others: Mapping[str, Stream] = field(default_factory=dict)
    """The other arrays, where the container could not start without them."""
    compress: bool = False
    with_manifest: bool = True


class Packer:
    """One file being written: the main array a block at a time, then the rest. As it stands, bare bytes."""

    def __init__(self, file: IO[bytes], heading: Heading) -> None:
        self.file, self.heading = file, heading
        self.start()

    def start(self) -> None:
        """Write what comes before the main array's values."""

    def append(self, block: Array) -> None:
        self.file.write(as_bytes(block))

    def finish(self, manifest: Manifest, others: Mapping[str, Stream]) -> None:
        """Write what comes after them. `others` is for a container that `holds_many`."""

    def close(self) -> None:
        """Let go of the file, finished or not."""


class Rank(IntEnum):
    """A folder gives the files of its best rank, so that a stray notes.txt does not join its arrays."""

    OUTPUT = 0
    DUMP = 1
    TEXT = 2
    NEVER = 3


class Container:
    name: str
    suffixes: tuple[str, ...]
    """How its files' names end, in lower case. They choose a writer; content chooses a reader."""
    rank = Rank.DUMP
    is_certain = False
    """Whether its files are never taken for bare bytes, even where --shape and --dtype fit their size."""
    advice: tuple[str, ...] = ()
    """Notes for a file that has its name, but that nothing recognises."""

    packer: type[Packer] | None = None
    """None for a format that is only read."""
    holds_many = False
    """If not, an output's other arrays go beside it."""
    holds_manifest = False
    """If not, the manifest goes beside it."""
    shards = False
    compresses = False
    exact = True
    """Whether the values come back bit for bit, and without parsing the whole file."""
    header_bytes = 0
    """About how much it adds to an array's values."""

    def recognises(self, file: File) -> bool:
        raise NotImplementedError

    def read(self, file: File, buffer: Buffer) -> list[Tensor]:
        """Every array in the file."""
        raise NotImplementedError

    def can_start(self, counted: bool, alone: bool, seekable: bool) -> bool:
        """Whether a packer can start before the last sample is known.

        `counted`: the main array's length is known. `alone`: no other array will come.
        """
        return counted

    def manifest_in(self, file: File) -> Manifest | None:
        """For a container that `holds_manifest`."""
        raise NotImplementedError

    def fingerprints(self, file: File) -> dict[str, Fingerprint]:
        """For a container that `holds_manifest`: its arrays, as that manifest's `files` should list them."""
        raise NotImplementedError
