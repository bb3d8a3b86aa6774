"""Where an output goes, and in what form."""

import os
from dataclasses import dataclass
from pathlib import Path

from imgconv.containers.manifest import FOLDER_MANIFEST, Manifest
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError, listed

KINDS = {".npy": "npy", ".npz": "npz", ".safetensors": "safetensors", ".raw": "raw", ".bin": "raw", ".h": "h"}
ROLES = ("labels", "masks")


@dataclass(frozen=True)
class Output:
    path: Path
    kind: str
    """A value of KINDS, "folder" or "stdout"."""
    format: str = "npy"
    """Of a folder's files, or of stdout."""
    compress: bool = False
    manifest: bool = True
    fsync: bool = False

    @classmethod
    def parse(cls, given: str | os.PathLike[str], format: str | None = None, **options: bool) -> "Output":
        path = Path(given)
        if given == "-":
            kind = "stdout"
        elif is_folder(given):
            kind = "folder"
        elif (kind := KINDS.get(path.suffix.lower(), "")) == "":
            raise UsageError(f"-o {given}: end it in {listed(list(KINDS), 9)}, or in / for a folder.")
        chosen = notation.word("--format", format or "npy", choices.TENSOR_FORMATS)
        if format and kind not in ("folder", "stdout", chosen):
            raise UsageError(f"--format {chosen} is for a folder or stdout. The name {given} already gives one.")
        if options.get("compress") and kind != "npz":
            raise UsageError("--compress is for .npz outputs.")
        return cls(path, kind, chosen, **options)

    @property
    def folder(self) -> Path:
        return self.path if self.kind == "folder" else self.path.parent

    @property
    def manifest_file(self) -> Path | None:
        if self.kind in ("npz", "stdout"):
            return None
        return self.path / FOLDER_MANIFEST if self.kind == "folder" else Path(f"{self.path}.json")

    def arrays(self, manifest: Manifest) -> list[Path]:
        """The files that hold its numbers."""
        return [self.path] if self.kind == "npz" else [self.folder / name for name in manifest.files]

    def companion(self, role: str) -> Path:
        return self.path.with_name(f"{self.path.stem}.{role}.npy")


def is_folder(given: str | os.PathLike[str]) -> bool:
    """A Path cannot keep a final slash, so there a name with no extension is a folder too."""
    if isinstance(given, str):
        return given.endswith(("/", os.sep)) or (os.path.isdir(given) and Path(given).suffix.lower() not in KINDS)
    return not Path(given).suffix or is_folder(os.fspath(given))
