"""Which files an output may replace or remove: the path that the user named, and what imgconv wrote."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from imgconv.containers.lookup import read_manifest
from imgconv.containers.manifest import Manifest, is_unchanged
from imgconv.containers.names import is_inside
from imgconv.containers.output import Output
from imgconv.containers.table import WRITABLE, companion, role_of, suffixes
from imgconv.containers.uploads import existing
from imgconv.core.errors import ImgconvError, counted, listed, os_errors
from imgconv.core.remote import Location

_BLOCK = 1 << 20
_BEFORE_SECOND_KEY = 64


def not_ours(path: object) -> ImgconvError:
    return ImgconvError(
        f"{path} would be replaced, but it is not as an earlier run of this output wrote it. "
        "Move or delete it, or give -o another name."
    )


def holds_document(path: Location, keys: tuple[str, str]) -> bool:
    """Whether a file is JSON of imgconv's with these keys, or the start of one, as a full disk leaves it."""
    with os_errors("read", path), path.open("rb") as file:
        head = file.read(_BLOCK)
        try:
            document = json.loads(head)
        except (ValueError, RecursionError):
            first, second = (f'"{key}":'.encode() for key in keys)
            opening = head.removeprefix(b"{").lstrip()
            return first.startswith(opening[: len(first)]) and (second in head or len(head) < _BEFORE_SECOND_KEY)
    return isinstance(document, dict) and all(key in document for key in keys)


def check_document(path: Location, keys: tuple[str, str]) -> None:
    """Refuse to replace a manifest, index or cache that some other program or person wrote."""
    if existing([path]) and path.is_file() and not holds_document(path, keys):
        raise not_ours(path)


def check_manifest_file(output: Output) -> None:
    if output.manifest and output.manifest_file:
        check_document(output.manifest_file, ("format_version", "recipe"))


def previous_manifest(output: Output) -> Manifest | None:
    try:
        return read_manifest(output.path) if existing([output.manifest_file or output.path]) else None
    except ImgconvError:
        return None


def owned(output: Output, manifest: Manifest | None, but: Iterable[str] = ()) -> Iterator[Location]:
    """The files of a manifest that can be this output's, and are still as imgconv wrote them.

    A manifest that was copied along with its array still names the original's files.
    """
    marks = manifest.files if manifest else {}
    for name in sorted(marks.keys() - but):
        if _can_own(output, name) and is_unchanged(output.folder / name, marks[name]):
            yield output.folder / name


def _can_own(output: Output, name: str) -> bool:
    if output.is_folder:
        return is_inside(name)
    role = role_of(name)
    return name == output.path.name or (role is not None and name == companion(output.path, role).name)


def settle(output: Output, staged: Mapping[str, Path], notes: list[str]) -> list[Location]:
    """Check the files that an output is about to replace, and give those that only its previous run needed.

    `staged` has the new arrays, by their names in the output's folder.
    """
    if output.manifest_file is None:
        return []
    check_manifest_file(output)
    previous = previous_manifest(output)
    if not output.is_incomplete():
        _check_arrays(output, staged, previous, notes)
    stale = [path for path in owned(output, previous, but=staged) if not _other_owner(output, path)]
    return [*stale, output.manifest_file] if previous and not output.manifest else stale


def _check_arrays(output: Output, staged: Mapping[str, Path], previous: Manifest | None, notes: list[str]) -> None:
    marks = previous.files if previous else {}
    # A folder or a shard is named with all that its manifest lists. A single file's companions are only beside it.
    named = {output.path.name, *(marks if output.is_folder or (previous and previous.shard) else ())}
    unnamed = {output.folder / name: name for name in staged if name not in named}
    unknown = []
    for path in existing(list(unnamed)):
        name = unnamed[path]
        if not has_same_bytes(path, staged[name]):
            if other := _other_owner(output, path):
                raise ImgconvError(f"{path} belongs to {other}, and would change. Use another name.")
            if not (name in marks and is_unchanged(path, marks[name])):
                unknown.append(path)
    if unknown and (output.manifest or previous):
        raise not_ours(listed(unknown, 1))
    if unknown:
        notes.append(
            f"replaced {counted(len(unknown), 'file')} ({listed(unknown, 3)}); "
            "with no manifest, nothing tells whether an earlier run wrote them"
        )


def _other_owner(output: Output, path: Location) -> Location | None:
    """x.npy, x.raw and x.bin would all keep their labels in x.labels.npy."""
    for suffix in () if output.is_folder else suffixes(c for c in WRITABLE if not c.holds_many):
        other = replace(output, path=output.path.with_suffix(suffix))
        if suffix != output.path.suffix.lower() and other.path.exists():
            manifest = previous_manifest(other)
            if manifest and is_unchanged(path, manifest.files.get(path.name, {})):
                return other.path
    return None


def has_same_bytes(path: Location, staged: Path) -> bool:
    with os_errors("read", path):
        if path.stat().st_size != staged.stat().st_size:
            return False
        with path.open("rb") as old, staged.open("rb") as new:
            while block := new.read(_BLOCK):
                if block != old.read(len(block)):
                    return False
    return True
