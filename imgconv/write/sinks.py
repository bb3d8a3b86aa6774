"""One sink per kind of output. `stage` writes its files; `commit` adds the manifest and renames them."""

import os
import sys
import tempfile
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path

from imgconv import choices, notation
from imgconv.errors import ImgconvError, UsageError, listed, os_errors
from imgconv.manifest import FOLDER_MANIFEST, Fingerprint, Manifest, fingerprint, is_unchanged, read_manifest
from imgconv.recipe import Recipe
from imgconv.write.c_header import write_header
from imgconv.write.names import output_names
from imgconv.write.npy import header, write_npy, write_npz
from imgconv.write.safetensors import write_safetensors
from imgconv.write.staging import Staging, preallocate
from imgconv.write.streams import Contents, Stack, Stream, as_bytes

KINDS = {".npy": "npy", ".npz": "npz", ".safetensors": "safetensors", ".raw": "raw", ".bin": "raw", ".h": "h"}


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

    def companion(self, role: str) -> Path:
        return self.path.with_name(f"{self.path.stem}.{role}.npy")


def is_folder(given: str | os.PathLike[str]) -> bool:
    """A Path cannot keep a final slash, so there a name with no extension is a folder too."""
    if isinstance(given, str):
        return given.endswith(("/", os.sep)) or (os.path.isdir(given) and Path(given).suffix.lower() not in KINDS)
    return not Path(given).suffix or is_folder(os.fspath(given))


def stage(output: Output, contents: Contents, recipe: Recipe | None, staging: Staging) -> Manifest:
    if output.kind == "stdout":
        return _stdout(output, contents)
    with os_errors("write", output.path):
        return (_folder if output.kind == "folder" else _stacked)(output, contents, recipe, staging)


def commit(output: Output, manifest: Manifest, staging: Staging) -> None:
    """Rename what is staged, the manifest last, and remove what only the previous manifest owned."""
    stale = []
    if place := output.manifest_file:
        previous = _previous(output)
        stale = list(owned(previous, output.folder, but=manifest.files))
        if output.manifest:
            with staging.create(place) as file:
                file.writelines(piece.encode() for piece in manifest.text())
        elif previous:
            stale.append(place)
    staging.commit(stale)


def _previous(output: Output) -> Manifest | None:
    try:
        return read_manifest(output.path)
    except ImgconvError:
        return None


def owned(manifest: Manifest | None, folder: Path, but: Container[str] = ()) -> Iterator[Path]:
    """The files of a manifest that are inside its folder and still as imgconv wrote them."""
    for name, mark in manifest.files.items() if manifest else ():
        inside = not Path(name).anchor and ".." not in Path(name).parts
        if inside and name not in but and is_unchanged(folder / name, mark):
            yield folder / name


def _stacked(output: Output, contents: Contents, recipe: Recipe | None, staging: Staging) -> Manifest:
    kind = output.kind
    with staging.create(output.path) as file:
        area = Path(file.name).parent.parent
        stack = Stack(contents, lambda: staging.temporary(area))
        if not output.compress:
            staging.require(area, (contents.count or contents.expected) * stack.sample_bytes)
            preallocate(file, (contents.count or 0) * stack.main.sample_bytes)
        if kind == "npz":
            return write_npz(file, stack, output.compress, output.manifest)
        others: dict[str, Stream] = {}
        if kind == "safetensors":
            manifest = write_safetensors(file, stack, recipe)
        elif kind == "h":
            manifest = write_header(file, stack, output.path.stem, recipe.layout if recipe else "flat")
        else:
            if kind == "npy":
                write_npy(file, stack.main)
            else:
                stack.main.write(file)
            manifest, others = stack.finish()
    manifest.files[output.path.name] = fingerprint(Path(file.name))
    for role, stream in others.items():
        with staging.create(output.companion(role)) as file:
            write_npy(file, stream)
        manifest.files[output.companion(role).name] = fingerprint(Path(file.name))
    return manifest


def _folder(output: Output, contents: Contents, recipe: Recipe | None, staging: Staging) -> Manifest:
    """Files get their names last, when it is known which would collide."""
    staged: list[list[tuple[Path, Fingerprint]]] = []
    for batch in contents.batches:
        if not staged and recipe and recipe.size:
            staging.require(output.path, (contents.count or contents.expected) * batch.images[:1].nbytes)
        for arrays in zip(*(array for array in batch if array is not None), strict=True):
            staged.append([])
            for array in arrays:
                path = staging.temporary(output.path)
                shape = (1, *array.shape) if contents.batched else array.shape
                with open(path, "wb") as file:
                    file.write(header(array.dtype, shape) if output.format == "npy" else b"")
                    file.write(as_bytes(array))
                staged[-1].append((path, fingerprint(path)))
    manifest = contents.finish()
    tags = [f"_p{page}" for page in manifest.pages] if manifest.pages else [""] * len(staged)
    roles = ["", ".masks"][: len(staged[0])]
    wanted = [(name, tag + role) for name, tag in zip(manifest.names, tags, strict=True) for role in roles]
    names = output_names([name for name, _ in wanted], [tag for _, tag in wanted], f".{output.format}")
    for name, (path, mark) in zip(names, (entry for files in staged for entry in files), strict=True):
        staging.place(path, output.path / name)
        manifest.files[name] = mark
    manifest.paths = names[:: len(roles)]
    return manifest


def _stdout(output: Output, contents: Contents) -> Manifest:
    with os_errors("write", "stdout"), tempfile.TemporaryDirectory(prefix="imgconv-") as folder:
        numbers = counting()
        stack = Stack(contents, lambda: Path(folder, str(next(numbers))))
        if output.format == "npy":
            write_npy(sys.stdout.buffer, stack.counted())
        else:
            stack.main.write(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    return stack.finish()[0]
