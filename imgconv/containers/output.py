"""Where an output goes, in what form, and what that form can do."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from imgconv.containers.base import Container
from imgconv.containers.formats.shard_index import INDEX_SUFFIX
from imgconv.containers.lookup import current_manifest
from imgconv.containers.manifest import FOLDER_MANIFEST, Manifest
from imgconv.containers.table import NPY, WRITABLE, container_named, suffixes
from imgconv.containers.uploads import existing, marker_of
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError, listed, os_errors
from imgconv.core.remote import Location, Url, is_url, locate, shown
from imgconv.core.text import PathLike


@dataclass(frozen=True)
class Output:
    path: Location
    container: Container
    """For a folder, that of each file in it."""
    is_folder: bool = False
    is_stdout: bool = False
    compress: bool = False
    manifest: bool = True
    fsync: bool = False

    @classmethod
    def parse(
        cls,
        given: PathLike,
        format: str | None = None,
        *,
        compress: bool = False,
        manifest: bool = True,
        fsync: bool = False,
    ) -> "Output":
        path, to_stdout, to_folder = locate(given), given == "-", is_folder(given)
        chosen = container_named(notation.word("--format", format or NPY.name, choices.TENSOR_FORMATS))
        container = chosen if to_stdout or to_folder else _named_by(path)
        if container is None:
            raise UsageError(f"-o {shown(given)}: end it in {listed(suffixes(WRITABLE), 9)}, or in / for a folder.")
        if format and container is not chosen:
            raise UsageError(f"--format {chosen.name} is for a folder or stdout. The name {path} already gives one.")
        if compress and not container.compresses:
            raise UsageError(f"--compress is for {listed(suffixes(c for c in WRITABLE if c.compresses))} outputs.")
        return cls(path, container, to_folder, to_stdout, compress, manifest, fsync)

    def require(
        self,
        *,
        companions: bool = False,
        labels: bool = False,
        onehot: bool = False,
        list_file: bool = False,
        depfile: bool = False,
        incremental: bool = False,
        shards: bool = False,
    ) -> None:
        """Refuse what this output cannot do. `companions` are any arrays besides the images."""
        if self.is_stdout and (companions or labels):
            raise UsageError("stdout holds one array, so labels, targets, masks and boxes need a file.")
        if self.is_stdout and (depfile or incremental):
            raise UsageError("--depfile and --incremental need an output file.")
        if self.is_remote and depfile:
            raise UsageError("make cannot tell the age of a URL, so --depfile needs an output on disk.")
        if self.is_folder and onehot:
            raise UsageError("a folder's labels go in its manifest, so --onehot needs a single file.")
        if self.is_folder and labels and not self.manifest:
            raise UsageError("a folder's labels go in its manifest. Drop --no-manifest.")
        if list_file and not self.is_folder:
            raise UsageError("--list is for a folder output, such as -o DIR/.")
        if (incremental or shards) and not self.manifest:
            raise UsageError("--incremental and --shard-size need the manifest.")
        if shards and (self.is_folder or self.is_stdout or not self.container.shards):
            raise UsageError(f"only these outputs shard: {listed(suffixes(c for c in WRITABLE if c.shards))}.")

    def describe(self) -> list[Any]:
        """The options that decide its bytes, for a hash."""
        return [self.container.name, self.is_folder, self.compress]

    def absolute(self) -> "Output":
        return replace(self, path=self.path.absolute())

    @property
    def is_remote(self) -> bool:
        return isinstance(self.path, Url)

    @property
    def folder(self) -> Location:
        return self.path if self.is_folder else self.path.parent

    @property
    def manifest_file(self) -> Location | None:
        """Where its manifest would go, if that is a file of its own."""
        if self.is_stdout or self.container.holds_manifest:
            return None
        return self.path / FOLDER_MANIFEST if self.is_folder else self.path.with_name(f"{self.path.name}.json")

    @property
    def cache_file(self) -> Location:
        return self.path / "imgconv.cache" if self.is_folder else self.path.with_name(f"{self.path.name}.cache")

    @property
    def index_file(self) -> Location:
        """What joins its shards, if it is written in shards."""
        return self.folder / (self.path.stem + INDEX_SUFFIX)

    @property
    def marker(self) -> Location:
        """It stands for as long as an upload leaves the output incomplete."""
        return marker_of(self.path, self.is_folder)

    def arrays(self, manifest: Manifest) -> list[Location]:
        """The files that hold its numbers."""
        return [self.path] if self.container.holds_manifest else [self.folder / name for name in manifest.files]

    def files(self, manifest: Manifest) -> list[Location]:
        """Its arrays' files, then its manifest's."""
        return [*self.arrays(manifest), *([self.manifest_file] if self.manifest and self.manifest_file else [])]

    def size(self, manifest: Manifest) -> int:
        """Of its arrays' files."""
        if not self.container.holds_manifest:
            return sum(mark["size"] for mark in manifest.files.values())
        with os_errors("read", self.path):
            return self.path.stat().st_size

    def may_write(self, path: Location) -> bool:
        """Whether a name is kept for it, its shards, or what goes beside them. A folder's samples are named later."""
        if self.is_stdout or _resolved(path.parent) != _resolved(self.folder):
            return False
        if self.is_folder:
            return path.name in (FOLDER_MANIFEST, self.cache_file.name)
        if path.name == self.index_file.name:
            return True
        stem, suffix, beside = map(re.escape, (self.path.stem, self.path.suffix, NPY.suffixes[0]))
        return bool(re.fullmatch(rf"{stem}(-[0-9]{{5,}})?({suffix}(\.json|\.cache)?|\.\w+{beside})", path.name))

    def is_incomplete(self) -> bool:
        """Whether an upload to it was cut short."""
        return self.is_remote and bool(existing([self.marker]))

    def current(self) -> Manifest | None:
        """Its manifest, if the output is there as it was written."""
        return None if self.is_incomplete() else current_manifest(self.path)


def _resolved(folder: Location) -> Location:
    return Path(os.path.realpath(folder)) if isinstance(folder, Path) else folder


def _named_by(path: Location) -> Container | None:
    return next((container for container in WRITABLE if path.suffix.lower() in container.suffixes), None)


def is_folder(given: PathLike) -> bool:
    """A Path cannot keep a final slash, so there a name with no extension is a folder too."""
    if is_url(given):
        return shown(given).endswith("/")
    if isinstance(given, str):
        return given.endswith(("/", os.sep)) or (os.path.isdir(given) and not _named_by(Path(given)))
    return not Path(given).suffix or is_folder(os.fspath(given))
