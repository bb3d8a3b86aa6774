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
    return path.is_file() and ownership.holds_document(path, *_KEYS)


def stage_cache(staging: Staging, output: Output, manifest: Manifest, document: dict[str, Any]) -> None:
    """Call it once the writer has finished. `document` has a `key`, for `read_cache`."""
    ownership.check_document(output.cache_file, *_KEYS)
    arrays: list[Path] = staging.staged(output.arrays(manifest))
    seal = {"key": document["key"], "checksum": _checksum(arrays), "manifest": _digest(manifest)}
    with staging.create(output.cache_file) as file:
        file.write(json.dumps(seal | document).encode())


def read_cache(output: Output, key: str) -> tuple[Stored, dict[str, Any]] | None:
    """The previous output and its state, if that has this key and the output has not been touched since.

    The cache only ever saves work, so one that cannot be used is the same as none.
    """
    ownership.check_document(output.cache_file, *_KEYS)
    try:
        document = read_json(output.cache_file)
        manifest = output.current() if document["key"] == key else None
        if manifest is None or _digest(manifest) != document["manifest"]:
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
