"""Opening a tensor file, a folder of them or a shard index, each with its manifest if that still holds."""

import math
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import IO

from imgconv.codecs.images import looks_like_image
from imgconv.codecs.suffixes import without_suffix
from imgconv.containers import headers, storage
from imgconv.containers.headers import Buffer
from imgconv.containers.manifest import (
    FOLDER_MANIFEST,
    INDEX_SUFFIX,
    Manifest,
    describes,
    is_unchanged,
    manifest_path,
    read_manifest,
)
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, UsageError, listed, os_errors
from imgconv.core.order import path_key
from imgconv.core.text import PathLike
from imgconv.recipe import Recipe

TENSOR_SUFFIXES = (".npy", ".npz", ".safetensors", ".raw", ".bin")
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_NO_BUFFER = Buffer()


def open_tensor(path: PathLike, key: str | None = None, buffer: Buffer = _NO_BUFFER) -> Tensor:
    return choose(open_arrays(path, buffer), key, path)


def choose(arrays: list[Tensor], key: str | None, path: PathLike) -> Tensor:
    """The array that `key` names. Without one: `images`, or the only array that could be pictures."""
    if key is not None:
        found = [array for array in arrays if array.name == key]
        found = found or [array for array in arrays if array.name.casefold() == key.casefold()]
    else:
        numeric = [array for array in arrays if array.is_numeric]
        ways = ([a for a in numeric if a.name == "images"], [a for a in numeric if len(a.shape) > 1], numeric)
        found = next((way for way in ways if len(way) == 1), arrays)
    if len(found) == 1:
        return found[0].numeric()
    if not arrays:
        raise ImgconvError(f"{path} holds no arrays.")
    there = listed([f"{array.name} {array.shape}" for array in arrays], 12)
    raise ImgconvError(f"{path} has {f'no array {key!r}' if key else 'several arrays'}. Choose with --key: {there}.")


def open_arrays(given: PathLike, buffer: Buffer = _NO_BUFFER) -> list[Tensor]:
    """Every array in a file."""
    path = Path(given)
    if given == "-":
        return _from_stream(sys.stdin.buffer, "stdin", buffer)
    if path.name.lower().endswith(INDEX_SUFFIX):
        from imgconv.containers.shards import open_shards

        return open_shards(path, open_arrays)
    with os_errors("read", path):
        if path.is_fifo():
            with open(path, "rb") as pipe:
                return _from_stream(pipe, str(path), buffer)
        if path.is_dir():
            raise ImgconvError(f"{path} is a folder. Name one file in it.")
        size = path.stat().st_size
        manifest, notes = _manifest_of(path)
    return _described(path, size, buffer, manifest, notes)


def _is_folder_output(path: PathLike) -> bool:
    return os.path.isfile(os.path.join(path, FOLDER_MANIFEST))


def holds_tensors(folder: PathLike) -> bool:
    """Whether a folder is one of tensors: it has some, and no image."""
    found = False
    for _, _, names in os.walk(folder):
        if any(without_suffix(name) != name for name in names):
            return False
        found = found or any(name.lower().endswith(TENSOR_SUFFIXES) for name in names)
    return found


def open_folder(folder: PathLike, key: str | None = None, buffer: Buffer = _NO_BUFFER) -> list[Tensor]:
    """The files of a folder output in its manifest's order or, with no manifest, the tensor files there."""
    root = Path(folder)
    manifest = read_manifest(root)
    if manifest is None or manifest.paths is None:
        files = [path for path in root.rglob("*") if path.suffix.lower() in TENSOR_SUFFIXES]
        if not files:
            raise ImgconvError(f"found no tensor files in {root}.")
        files.sort(key=lambda path: path_key(path.as_posix()))
        named = ((open_tensor(path, key, buffer), path.relative_to(root).with_suffix("")) for path in files)
        return [replace(tensor, name=name.as_posix()) for tensor, name in named]
    found = []
    for index, name in enumerate(manifest.paths):
        with os_errors("read", root / name):
            size = (root / name).stat().st_size
        own, notes = _in_folder(root, manifest, index)
        tensor = _described(root / name, size, buffer, own, notes)[0].numeric()
        found.append(replace(tensor, name=name.rpartition(".")[0]))
    return found


def _described(path: Path, size: int, buffer: Buffer, manifest: Manifest | None, notes: list[str]) -> list[Tensor]:
    is_bare = path.suffix.lower() in (".raw", ".bin")
    if manifest and manifest.shape and is_bare:
        if buffer.dtype in (None, manifest.dtype) and not buffer.offset:
            buffer = replace(buffer, shape=buffer.shape or tuple(manifest.shape), dtype=manifest.dtype)
        else:
            manifest = None
    try:
        arrays = _parse(path, storage.file_bytes(path), size, str(path), buffer)
    except UsageError as error:
        raise UsageError(" ".join([str(error), *(f"Note: {note}." for note in notes)])) from None
    return [
        replace(array, manifest=_for_array(manifest, array, path), notes=(*array.notes, *notes)) for array in arrays
    ]


def _from_stream(stream: IO[bytes], origin: str, buffer: Buffer) -> list[Tensor]:
    copy = storage.Unpacked(stream, origin)
    return _parse(copy.file, copy, copy.drain(), origin, buffer)


def _parse(source: Path | IO[bytes], data: storage.Bytes, size: int, origin: str, buffer: Buffer) -> list[Tensor]:
    path = Path(origin)
    suffix, head = path.suffix.lower(), data(0, min(size, 64)).tobytes()
    if not size:
        raise ImgconvError(f"{origin} is empty.")
    declared_bare = buffer.dtype is not None and suffix not in (".npy", ".npz", ".safetensors")
    if head.startswith(headers.NPY_MAGIC) and not (declared_bare and buffer.offset):
        return [headers.npy(data, size, origin, path.stem)]
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and (not declared_bare or origin == "stdin"):
        with os_errors("read", origin):
            return headers.npz(source, data, size, origin)
    if suffix == ".safetensors" or headers.looks_like_safetensors(head, size):
        return headers.safetensors(data, size, origin)
    if not (declared_bare and buffer.shape):
        if head.startswith(_PICKLES) and suffix not in (".raw", ".bin"):
            raise ImgconvError(f"{origin} is a pickle, which imgconv never loads. Save the array with np.save.")
        if suffix in (".json", ".csv", ".txt"):
            raise ImgconvError(f"{origin} is text, not a tensor. Name the array's own file.")
        if looks_like_image(head):
            raise ImgconvError(f"{origin} is an image, not a tensor. `imgconv to-npy` turns it into one.")
        if suffix in (".npy", ".npz") and buffer.dtype is None:
            raise ImgconvError(f"{origin} has no NumPy header. If it is bare numbers, give --shape and --dtype.")
    return [headers.bare(data, size, origin, path.stem, buffer)]


def _manifest_of(path: Path) -> tuple[Manifest | None, list[str]]:
    """A file's manifest: inside it, beside it, beside its images, or at the top of its folder output."""
    try:
        if path.name.endswith((".masks.npy", ".labels.npy")) and not manifest_path(path).exists():
            stem = path.name.rsplit(".", 2)[0]
            owners = [path.with_name(stem + suffix) for suffix in (".npy", ".raw", ".bin")]
            manifests = filter(None, map(read_manifest, owners))
            return next((manifest for manifest in manifests if describes(manifest, path)), None), []
        if manifest := read_manifest(path):
            if describes(manifest, path):
                return manifest, []
            where = "its manifest" if path.suffix.lower() == ".npz" else manifest_path(path)
            return None, [f"{path} has changed since {where} was written, so that manifest is not used"]
        for root in path.absolute().parents:
            if _is_folder_output(root) and (manifest := read_manifest(root)):
                name = path.absolute().relative_to(root).as_posix()
                if manifest.paths and name in manifest.paths:
                    return _in_folder(root, manifest, manifest.paths.index(name))
    except ImgconvError as error:
        return None, [f"the manifest is not used: {str(error).rstrip('.')}"]
    return None, []


def _in_folder(root: Path, manifest: Manifest, index: int) -> tuple[Manifest | None, list[str]]:
    name = (manifest.paths or [])[index]
    if is_unchanged(root / name, manifest.files.get(name, {})):
        return manifest.of_file(index), []
    return None, [f"{root / name} has changed since {FOLDER_MANIFEST} was written, so that manifest is not used"]


def _for_array(manifest: Manifest | None, array: Tensor, path: Path) -> Manifest | None:
    """An output's manifest describes its images. Its masks share the names, and its labels the classes."""
    if manifest is None:
        return None
    if path.suffix.lower() in (".npz", ".safetensors"):
        role = array.name
    else:
        role = next((r for r in ("labels", "masks") if path.name.endswith(f".{r}.npy")), "images")
        role = "images" if manifest_path(path).exists() else role
    if role == "labels" and manifest.recipe:
        return Manifest(None, list(array.shape), array.dtype.name, "flat", classes=manifest.classes)
    if role == "masks":
        layout = "nhw" if len(array.shape) == 3 else "ncdhw"
        recipe = Recipe(color="index", dtype="native", layout=layout)
        count = len(manifest.names)
        image_shape = [1, *array.shape[1:]] if len(array.shape) == 4 else [1, 1, *array.shape[1:]]
        return replace(
            manifest, recipe=recipe, layout=layout, shape=list(array.shape), image_shape=image_shape,
            dtype=array.dtype.name, whites=[None] * count, labels=None, classes=None,
        )  # fmt: skip
    if role not in ("images", "labels"):
        return None
    return manifest if manifest.shape is not None and array.size == math.prod(manifest.shape) else None
