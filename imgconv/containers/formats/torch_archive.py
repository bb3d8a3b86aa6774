"""A PyTorch file's two layouts: a zip of a pickle and its storages, or the older run of pickles."""

from collections.abc import Callable
from functools import cache
from typing import Any

from imgconv.containers.formats.torch_tensors import MAX_DEPTH, Storage, Storages, find_tensors
from imgconv.containers.pickles import MAX_STEPS, Outside, TooLong, read_pickle
from imgconv.containers.storage import File
from imgconv.containers.tensor import Tensor
from imgconv.containers.zips import ZIP_MAGIC, Zip
from imgconv.core.errors import ImgconvError

_INDEX = "/data.pkl"
_MAX_PICKLE = 1 << 30
_WAY_OUT = "Save the tensors alone, as with torch.save(model.state_dict(), path) or np.save."


def read_tensors(file: File) -> list[Tensor]:
    try:
        saved, storages = _from_zip(file) if file.head.startswith(ZIP_MAGIC) else _from_pickles(file)
        tensors = find_tensors(saved, storages, file)
    except TooLong:
        raise ImgconvError(
            f"{file.origin} holds too much besides tensors. Its pickle may have 1 GiB, {MAX_STEPS:,} steps "
            f"and {MAX_DEPTH} levels. {_WAY_OUT}"
        ) from None
    except ValueError as error:
        raise ImgconvError(f"{file.origin} is a damaged PyTorch file ({str(error)[:120]}).") from error
    if not tensors:
        raise ImgconvError(f"{file.origin} holds no tensors, and imgconv never loads other objects. {_WAY_OUT}")
    return tensors


def _from_zip(file: File) -> tuple[Any, Storages]:
    archive = Zip(file, "PyTorch file")
    member: Callable[[str], File] = cache(archive.member)
    folder = next((name.removesuffix(_INDEX) for name in archive.members if name.endswith(_INDEX)), None)
    if folder is None:
        raise ImgconvError(f"{file.origin} has no data.pkl, so torch.save did not write it. {_WAY_OUT}")
    if member(folder + _INDEX).size > _MAX_PICKLE:
        raise TooLong
    saved, _ = read_pickle(member(folder + _INDEX).open())

    def storage(key: str) -> File:
        if f"{folder}/data/{key}" not in archive.members:
            raise ValueError(f"it lacks the storage {key!r}")
        return member(f"{folder}/data/{key}")

    big = f"{folder}/byteorder" in archive.members and member(f"{folder}/byteorder").read(0, 8) == b"big"
    return saved, Storages(storage, swap=big)


def _from_pickles(file: File) -> tuple[Any, Storages]:
    """Five pickles: the magic number, a version, the machine, what was saved, and the order of the storages.

    Each storage follows as a count and its values, which are little-endian on any machine.
    """
    stream = file.open()
    *_, (saved, references), (order, _) = (read_pickle(stream) for _ in range(5))
    # A saved module also refers to its class's source text. A storage has the type of its first use.
    storages = [Storage.of(reference) for reference in references if not _is_source(reference)]
    named = {storage.key: storage for storage in reversed(storages)}
    files, start = {}, stream.tell()
    for _, key in getattr(order, "items", ()):
        if not isinstance(key, str) or key not in named:
            raise ValueError("it lists a storage that nothing uses")
        size = int.from_bytes(file.read(start, 8), "little") * named[key].itemsize
        if start + 8 + size > file.size:
            raise ValueError("it is cut short")
        files[key] = file.part(start + 8, size)
        start += 8 + size
    if files.keys() != named.keys():
        raise ValueError("it lacks a storage")
    return saved, Storages(files.__getitem__, swap=False)


def _is_source(reference: Outside) -> bool:
    return isinstance(reference.id, tuple) and reference.id[:1] == ("module",)
