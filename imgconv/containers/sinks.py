"""One sink per kind of output. `stage` writes its files; `commit` adds the manifest and renames them."""

import sys
import tempfile
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import count as counting
from pathlib import Path
from typing import BinaryIO

from imgconv.containers.c_header import write_header
from imgconv.containers.manifest import Fingerprint, Manifest, fingerprint, is_unchanged, read_manifest
from imgconv.containers.names import output_names
from imgconv.containers.npy import header, write_npy, write_npz
from imgconv.containers.output import KINDS, ROLES, Output
from imgconv.containers.safetensors import write_safetensors
from imgconv.containers.staging import Staging
from imgconv.containers.streams import Contents, Stack, Stream, as_bytes
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.recipe import Recipe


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
        stale = list(owned(previous, output, but=manifest.files))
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


def owned(manifest: Manifest | None, output: Output, but: Container[str] = ()) -> Iterator[Path]:
    """The files of a manifest that can be this output's, and are still as imgconv wrote them.

    A manifest that was copied along with its array still names the original's files.
    """
    own = {path.name for path in (output.path, *map(output.companion, ROLES))} if output.kind != "folder" else None
    for name, mark in manifest.files.items() if manifest else ():
        inside = name in own if own else not Path(name).anchor and ".." not in Path(name).parts
        if inside and name not in but and is_unchanged(output.folder / name, mark):
            yield output.folder / name


Written = tuple[Manifest, dict[str, Stream]]
"""The manifest, and the arrays that the file could not hold, which go beside it."""


def _npy(file: BinaryIO, stack: Stack, output: Output, recipe: Recipe | None) -> Written:
    write_npy(file, stack.main)
    return stack.finish()


def _raw(file: BinaryIO, stack: Stack, output: Output, recipe: Recipe | None) -> Written:
    stack.main.write(file)
    return stack.finish()


WRITERS: dict[str, Callable[[BinaryIO, Stack, Output, Recipe | None], Written]] = {
    "npy": _npy,
    "raw": _raw,
    "npz": lambda file, stack, output, _: (write_npz(file, stack, output.compress, output.manifest), {}),
    "safetensors": lambda file, stack, _, recipe: (write_safetensors(file, stack, recipe), {}),
    "h": lambda file, stack, output, recipe: (write_header(file, stack, output.path.stem, recipe), {}),
}


def _stacked(output: Output, contents: Contents, recipe: Recipe | None, staging: Staging) -> Manifest:
    with staging.create(output.path) as file:
        disk = Path(file.name).parent.parent

        def new_spool(sample_bytes: int) -> Path:
            staging.require(disk, samples * sample_bytes * (1 if output.compress else 2))  # it and its copy
            return staging.temporary(disk)

        samples = contents.count or contents.expected
        stack = Stack(contents, new_spool)
        if not output.compress:
            staging.require(disk, samples * stack.sample_bytes)
            _preallocate(file, (contents.count or 0) * stack.main.sample_bytes)
        manifest, others = WRITERS[output.kind](file, stack, output, recipe)
    if output.manifest_file:
        manifest.files[output.path.name] = fingerprint(Path(file.name))
    for role, stream in others.items():
        path = output.companion(role)
        with staging.create(path) as file:
            write_npy(file, stream)
        manifest.files[path.name] = fingerprint(Path(file.name))
        _check_unshared(output, path, manifest.files[path.name])
    return manifest


def _check_unshared(output: Output, companion: Path, mark: Fingerprint) -> None:
    """x.npy, x.raw and x.bin would all keep their labels in x.labels.npy."""
    for suffix in KINDS if companion.exists() and not is_unchanged(companion, mark) else ():
        other = replace(output, path=output.path.with_suffix(suffix))
        if suffix != output.path.suffix.lower() and other.path.exists() and companion in owned(_previous(other), other):
            raise ImgconvError(f"{companion} belongs to {other.path}, and would change. Use another name.")


def _preallocate(file: BinaryIO, size: int) -> None:
    """Linux writes a file faster when its blocks are already there.

    This is the bare call: os.posix_fallocate would write every block where a file system lacks it.
    """
    if sys.platform == "linux" and size > 1 << 24:
        import ctypes

        keep_size = 1
        ctypes.CDLL(None).fallocate(file.fileno(), keep_size, ctypes.c_int64(0), ctypes.c_int64(size))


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
    stdout = sys.stdout.buffer  # before any decoder runs: the one for EXR redirects sys.stdout
    with os_errors("write", "stdout"), tempfile.TemporaryDirectory(prefix="imgconv-") as folder:
        numbers = counting()
        stack = Stack(contents, lambda _: Path(folder, str(next(numbers))))
        if output.format == "npy":
            write_npy(stdout, stack.counted())
        else:
            stack.main.write(stdout)
        stdout.flush()
    return stack.finish()[0]
