"""The file beside an output in which `--incremental` keeps its state, sealed with checksums of that output."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imgconv.containers import ownership
from imgconv.containers.manifest import Manifest, read_json
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.stored import Stored
from imgconv.core.errors import ImgconvError
from imgconv.core.remote import Location

_KEYS = ("key", "checksum")
_BLOCK = 1 << 20


def is_cache(path: Location) -> bool:
    return path.is_file() and ownership.holds_document(path, _KEYS)


def stage_cache(staging: Staging, output: Output, manifest: Manifest, document: dict[str, Any]) -> None:
    """Call it once the writer has finished. `document` has a `key`, for `read_cache`."""
    if output.cache_file.is_file() and not is_cache(output.cache_file):
        staging.notes.append(f"replaced {output.cache_file}, which could not be read as this output's cache")
    arrays: list[Path] = staging.staged(output.arrays(manifest))
    seal = {"key": document["key"], "checksum": _checksum(arrays), "manifest": _digest(manifest)}
    with staging.create(output.cache_file) as file:
        file.write(json.dumps(seal | document).encode())


def read_cache(output: Output, key: str) -> tuple[Stored, dict[str, Any]] | None:
    """The previous output and its state, if that has this key and the output has not been touched since.

    The cache only ever saves work, so one that cannot be used is the same as none.
    """
    manifest = output.current()
    if manifest is None:
        ownership.check_document(output.cache_file, _KEYS)  # with no output, it cannot be a damaged one of ours
        return None
    try:
        document = read_json(output.cache_file)
        if document["key"] != key or document["manifest"] != _digest(manifest):
            return None
        stored = Stored.of(output, manifest)
        return (stored, document) if _checksum(output.arrays(manifest)) == document["checksum"] else None
    except (ImgconvError, OSError, KeyError, TypeError):
        return None


def _digest(manifest: Manifest) -> str:
    digest = hashlib.sha256()
    for piece in manifest.text():
        digest.update(piece.encode())
    return digest.hexdigest()


def _checksum(paths: Iterable[Location]) -> int:
    """Of every byte: a fingerprint's spot checks are too few for samples that will be copied."""
    from imagecodecs import deflate_crc32

    total = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_BLOCK):
                total = deflate_crc32(block, total)
    return total
