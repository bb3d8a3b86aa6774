"""What each thing that the user typed is, and the folder that their names start from."""

import os
import posixpath
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from imgconv.codecs.images import is_image_file
from imgconv.codecs.suffixes import without_suffix
from imgconv.core import remote
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.sources.folders import split_glob, split_url_glob
from imgconv.sources.kinds import TENSOR, Kind, kind_of

if TYPE_CHECKING:
    from imgconv.containers.address import Address


class Input(NamedTuple):
    path: str
    kind: Kind | None = None
    """None for an image or a folder."""
    pattern: tuple[str, ...] | None = None
    """For a folder: what to take from it, or () for all."""
    address: "Address | None" = None
    """For a tensor: its key and reading flags."""
    name: str = ""
    """Its path from the common parent."""
    split: str | None = None

    def addressed(self) -> "Address":
        from imgconv.containers.address import Address

        return Address(self.path, *((self.address.key, self.address.flags) if self.address else ()))


def classify(given: str) -> Input:
    if given == "-":
        return Input(given)
    if remote.is_url(given):
        return _at_url(given)
    if os.path.isdir(given):
        return Input(given, pattern=())
    if os.path.isfile(given):
        return Input(given, file_kind(given))
    if os.path.exists(given):
        if PurePath(given).name and Path(given).is_fifo():
            return Input(given)
        raise ImgconvError(f"{given}: not a regular file.")
    from imgconv.containers.address import Address

    address = Address.parse(given)
    if os.path.isfile(address.path):
        return Input(os.fspath(address.path), TENSOR, address=address)
    if misspelt := address.unknown_flag():
        raise UsageError(f"{given}: {misspelt!r} is not a reading flag that may follow a file's name here.")
    glob = split_glob(os.fspath(address.path))
    if glob and os.path.isdir(glob[0]):
        return Input(glob[0], pattern=glob[1], address=address if address.flags else None)
    raise ImgconvError(f"{address.path}: no such file or folder.")


def classify_listed(given: str) -> Input:
    """A line of `--files-from`. A bad one fails as that image, so that it can be skipped."""
    if remote.is_url(given) or os.path.isfile(given):
        return Input(given, file_kind(given))
    return (
        Input(given, pattern=()) if os.path.isdir(given) else Input(os.path.join(".", given) if given == "-" else given)
    )


def file_kind(path: str) -> Kind | None:
    """An image is known by its content, whatever its name says."""
    name = remote.shown(path) if "://" in path else path
    if without_suffix(name) != name or is_image_file(path):
        return None
    from imgconv.containers.table import container_for
    from imgconv.containers.tensors import is_tensor_file

    kind = kind_of(path)
    if kind and (kind.role == "table" or not container_for(name)):  # x.pth.tar is no tar
        return kind
    return TENSOR if is_tensor_file(remote.locate(path)) else kind


def _at_url(url: str) -> Input:
    from imgconv.containers.address import Address

    address = Address.parse(url)
    if address.key or address.flags:
        return Input(os.fspath(address.path), TENSOR, address=address)
    if (glob := split_url_glob(url)) and not remote.Url(url).is_file():
        return Input(glob[0], pattern=glob[1])
    kind, name = file_kind(url), remote.shown(url)
    is_folder = not kind and without_suffix(name) == name and remote.Url(url).is_dir()
    return Input(url, kind, () if is_folder else None)


def named(inputs: list[Input]) -> tuple[list[Input], str]:
    """The inputs with their names, and the base that makes a name a path again.

    A folder or archive is its own parent, and a file's is its folder. Inputs with no common parent, as on two drives
    or at two hosts, are named by their whole paths.
    """
    wholes = [entry.path if entry.path == "-" else _whole(entry.path) for entry in inputs]
    roots = {
        whole
        if entry.pattern is not None or (entry.kind and entry.kind.role == "archive")
        else posixpath.dirname(whole)
        for entry, whole in zip(inputs, wholes, strict=True)
        if whole != "-"
    }
    parent = common_folder(roots)
    if not parent or remote.is_url(parent) or any(os.path.isabs(entry.path) for entry in inputs):
        base = parent
    else:
        base = _relative(parent)
    entries = [
        entry._replace(name="stdin" if whole == "-" else whole[len(parent) :].lstrip("/" if parent else ""))
        for entry, whole in zip(inputs, wholes, strict=True)
    ]
    return entries, "" if base in ("", ".") else base.rstrip("/") + "/"


def common_folder(folders: set[str]) -> str:
    """Of absolute paths with forward slashes, or URLs."""
    first = min(folders, default="").split("/")
    parts = [os.path.normcase(folder).replace(os.sep, "/").split("/") for folder in folders]
    shared = shared_length(min(parts, default=[]), max(parts, default=[]))
    drives = {os.path.splitdrive(folder)[0].casefold() for folder in folders}
    if not shared or len(drives) > 1 or (remote.is_url("/".join(first)) and shared < 3):
        return ""
    return "/".join(first[:shared]) or "/"


def shared_length(one: list[str], other: list[str]) -> int:
    """How many parts two paths begin with in common."""
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (own, theirs) in enumerate(pairs) if own != theirs), len(pairs))


def _relative(folder: str) -> str:
    try:
        return PurePath(os.path.relpath(folder)).as_posix()
    except ValueError:  # on another drive
        return folder


def _whole(path: str) -> str:
    if remote.is_url(path):
        return remote.shown(path).rstrip("/")
    if ".." in path:  # after a link, `..` is not the folder that the text suggests
        above, dots, below = path.replace(os.sep, "/").rpartition("../")
        if dots and above[-1:] in ("", "/"):
            path = os.path.join(os.path.realpath(above + ".."), below)
    return os.path.abspath(path).replace(os.sep, "/")


def inside(folder: str, name: str) -> str:
    """The path or URL of a file under a folder."""
    return (remote.Url(folder) / name).text if remote.is_url(folder) else os.path.join(folder, name)
