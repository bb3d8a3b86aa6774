"""Finding a file's manifest, and whether it still describes that file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from imgconv.containers.base import Container
from imgconv.containers.manifest import FOLDER_MANIFEST, Manifest, check_version, fingerprint, is_unchanged, read_json
from imgconv.containers.storage import File
from imgconv.containers.table import SHARD_INDEX, WRITABLE, Place, container_for, role_of, suffixes
from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.remote import Location


class Description(NamedTuple):
    """What imgconv recorded of a file."""

    manifest: Manifest | None = None
    role: str = "images"
    """Which of its output's arrays it is, for a file that holds one."""
    notes: tuple[str, ...] = ()
    """Why a manifest that is there is not used."""


def manifest_path(output: Place) -> Place:
    """The file that holds an output's manifest, which may be the output itself."""
    if output.is_dir():
        return output / FOLDER_MANIFEST
    return output if _holder(output) else output.with_name(output.name + ".json")


def read_manifest(output: Location) -> Manifest | None:
    """The manifest inside or beside an output, if it has one. It may no longer describe that output."""
    path = manifest_path(output)
    if not path.is_file():
        return None
    if holder := _holder(path):
        return holder.manifest_in(File.at(path))
    with os_errors("read", path):
        return Manifest.parse(path.read_bytes(), path)


def describes(manifest: Manifest, output: Location) -> bool:
    """Whether the file is still the one that this manifest was written with, under any name."""
    if holder := _holder(output):
        marks = holder.fingerprints(File.at(output))
        return all(marks.get(name) == mark for name, mark in manifest.files.items())
    with os_errors("read", output):
        return fingerprint(output) in manifest.files.values()


def current_manifest(output: Location) -> Manifest | None:
    """An output's manifest, if it can be read and every file that it owns is as it was written."""
    try:
        manifest = read_manifest(output)
    except ImgconvError:
        return None
    if manifest is None or not output.exists():
        return None
    if manifest_path(output) == output:
        return manifest if describes(manifest, output) else None
    if output.is_file() and output.name not in manifest.files:  # copied with its array, it names the original
        return None
    folder = manifest_path(output).parent
    return manifest if all(is_unchanged(folder / name, mark) for name, mark in manifest.files.items()) else None


def find_manifest(path: Location, document: Any = None) -> Manifest:
    """The recipe and classes in a manifest or shard index (`document`), or of the output at `path`."""
    if document is not None:
        check_version(document, path)
        shared = {
            key: document[key] for key in ("format_version", "recipe", "classes", "box_classes") if key in document
        }
        return Manifest.from_json(shared, path)
    if container_for(path) is SHARD_INDEX:
        return find_manifest(path, read_json(path) or {})
    manifest = read_manifest(path) or _of_owner(path).manifest
    if manifest is None:
        raise ImgconvError(
            f"{path} has no manifest, so its recipe is not known. "
            f"`imgconv diff IMAGE {path}` can work it out from one of its images."
        )
    if not (path.is_dir() or describes(manifest, path)):
        raise ImgconvError(f"{path} has changed since its manifest was written, so its recipe is unknown.")
    return manifest


def describe(path: Location) -> Description:
    """A file's manifest: inside it, beside it, beside its images, or at the top of its folder output."""
    try:
        if manifest := read_manifest(path):
            if describes(manifest, path):
                return Description(manifest)
            return _changed(path, "its manifest" if manifest_path(path) == path else manifest_path(path))
        if (owned := _of_owner(path)).manifest:
            return owned
        for root, name in _folders_above(path):
            manifest = read_manifest(root) if (root / FOLDER_MANIFEST).is_file() else None
            if manifest and manifest.paths and name in manifest.paths:
                return describe_in_folder(root, manifest, manifest.paths.index(name))
    except (ImgconvError, OSError) as error:
        return Description(notes=(f"the manifest is not used: {str(error).rstrip('.')}",))
    return Description()


def describe_in_folder(root: Location, manifest: Manifest, index: int) -> Description:
    name = (manifest.paths or [])[index]
    if is_unchanged(root / name, manifest.files.get(name, {})):
        return Description(manifest.of_file(index))
    return _changed(root / name, FOLDER_MANIFEST)


def _folders_above(path: Location) -> Iterator[tuple[Location, str]]:
    """Each with the file's name within it. Above a URL's own folder, listing may not be allowed."""
    if isinstance(path, Path):
        yield from ((root, path.absolute().relative_to(root).as_posix()) for root in path.absolute().parents)
    else:
        yield path.parent, path.name


def _of_owner(path: Location) -> Description:
    """`x.labels.npy` is described by the manifest of `x.npy`, `x.raw` or `x.bin`."""
    if role := role_of(path.name):
        stem = Path(path.stem).stem
        for suffix in suffixes(container for container in WRITABLE if not container.holds_many):
            manifest = read_manifest(path.with_name(stem + suffix))
            if manifest and any(role_of(name) == role for name in manifest.files) and describes(manifest, path):
                return Description(manifest, role)
    return Description()


def _changed(path: Location, manifest: object) -> Description:
    return Description(notes=(f"{path} has changed since {manifest} was written, so that manifest is not used",))


def _holder(path: Location) -> Container | None:
    container = container_for(path)
    return container if container and container.holds_manifest else None
