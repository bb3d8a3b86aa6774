"""`--incremental`: knowing what has changed, and copying the rest from the previous output."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from imgconv import __version__, layouts
from imgconv.errors import ImgconvError
from imgconv.layouts import ImageShape
from imgconv.manifest import Manifest, current_manifest, read_json
from imgconv.page import dtype_named
from imgconv.pipeline.chunks import Sample
from imgconv.pipeline.threads import ordered_map
from imgconv.read.archives import ArchiveReader
from imgconv.read.source import Source
from imgconv.read.tensors import open_tensor
from imgconv.tensor import Tensor
from imgconv.transform.sample import Origin
from imgconv.write.sinks import Output
from imgconv.write.staging import Staging

_DECODERS = ("imagecodecs", "pillow", "tifffile", "openexr", "pi_heif")
_WORTH_THREADS = 1 << 15
_BLOCK = 1 << 20


@cache
def decoder_versions() -> dict[str, str | None]:
    from importlib import metadata

    versions: dict[str, str | None] = {"imgconv": __version__}
    for name in _DECODERS:
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions


def digests(sources: Sequence[Source], reader: ArchiveReader, jobs: int) -> list[str]:
    """For each source, the size and content hash of it and its mask. Times play no part."""
    fetched = map(reader.fetch, sources)
    first = _digest(next(fetched))
    small = int(first.partition(":")[0]) < _WORTH_THREADS
    return [first, *(map(_digest, fetched) if small or jobs == 1 else ordered_map(_digest, fetched, jobs))]


def _digest(source: Source) -> str:
    digest, size = hashlib.sha256(), 0
    try:
        for part in (source.path if source.data is None else source.data, source.mask):
            if part is not None and not source.problem:
                for block in [part] if isinstance(part, bytes) else _blocks(part):
                    digest.update(block)
                    size += len(block)
                digest.update(b"%d" % size)
    except OSError:
        return "0:unreadable"
    return "0:refused" if source.problem else f"{size}:{digest.hexdigest()[:32]}"


def _blocks(path: str | Path) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        step = max(1, min(os.fstat(file.fileno()).st_size, _BLOCK))
        while block := file.read(step):
            yield block


def _checksum(paths: Iterable[str | Path]) -> int:
    """Of every byte: a fingerprint's spot checks are too few for samples that will be copied."""
    from imagecodecs import deflate_crc32

    total = 0
    for path in paths:
        for block in _blocks(path):
            total = deflate_crc32(block, total)
    return total


def cache_path(output: Output) -> Path:
    return output.path / "imgconv.cache" if output.kind == "folder" else Path(f"{output.path}.cache")


def stage_cache(
    staging: Staging,
    output: Output,
    key: str,
    plan: str,
    found: list[str],
    ordinals: Iterable[int],
    manifest: Manifest,
) -> None:
    """Call it when the output's files, and nothing else, have been staged."""
    rows, start = {}, 0
    for ordinal, group in groupby(ordinals):
        count = sum(1 for _ in group)
        rows[found[ordinal]] = [start, start + count]
        start += count
    document = {
        "key": key,
        "plan": plan,
        "checksum": _checksum(staging.staged()),
        "manifest": _summed(manifest),
        "rows": rows,
    }
    with staging.create(cache_path(output)) as file:
        file.write(json.dumps(document).encode())


def _summed(manifest: Manifest) -> str:
    digest = hashlib.sha256()
    for piece in manifest.text():
        digest.update(piece.encode())
    return digest.hexdigest()


class Previous:
    """An earlier output that was made in the same way and has not been touched since."""

    def __init__(self, output: Output, manifest: Manifest, document: dict[str, Any]) -> None:
        self.output, self.manifest = output, manifest
        self.plan: str = document["plan"]
        # A C header cannot be read back, nor can a bare file whose type or mask shape is not recorded.
        can_copy = output.kind != "h" and not (
            output.kind == "folder"
            and output.format == "raw"
            and (manifest.dtype is None or len(manifest.files) > len(manifest.names))
        )
        self._rows = {digest: range(*span) for digest, span in document["rows"].items()} if can_copy else {}
        self._arrays: list[Tensor] = []
        self._files = list(manifest.files)

    @classmethod
    def find(cls, output: Output, key: str) -> "Previous | None":
        """The cache only ever saves work, so one that cannot be used is the same as none."""
        try:
            document = read_json(cache_path(output))
            manifest = current_manifest(output.path) if document["key"] == key else None
            if manifest is None or _summed(manifest) != document["manifest"]:
                return None
            files = [output.path] if output.kind == "npz" else [output.folder / name for name in manifest.files]
            return cls(output, manifest, document) if _checksum(files) == document["checksum"] else None
        except (ImgconvError, OSError, KeyError, TypeError, ValueError, AttributeError):
            return None

    def mark(self, sources: Sequence[Source], found: list[str]) -> list[Source]:
        """The sources, each with its rows in this output if its content is there."""
        marked = [source._replace(rows=self._rows.get(digest)) for source, digest in zip(sources, found, strict=True)]
        if self.output.kind != "folder" and any(source.rows for source in marked):
            shared = self.output.kind in ("npz", "safetensors")
            self._arrays = [open_tensor(self.output.path, "images" if shared else None)]
            if any(source.mask and source.rows for source in marked):
                where = self.output.path if shared else self.output.companion("masks")
                self._arrays.append(open_tensor(where, "masks" if shared else None))
        return marked

    def samples(self, rows: range) -> Iterator[Sample]:
        manifest = self.manifest
        for row in rows:
            image = ImageShape(*(manifest.image_shapes[row] if manifest.image_shapes else manifest.image_shape or ()))
            shape = layouts.sample_shape(manifest.layout, image)
            array, mask = self._from_folder(row) if self.output.kind == "folder" else self._from_stack(row, shape)
            size, scale, offset = (tuple(key[row]) for key in (manifest.sizes, manifest.scales, manifest.offsets))
            origin = Origin(image, size, scale, offset, manifest.whites[row])
            yield Sample(array.reshape(shape), origin, manifest.pages[row] if manifest.pages else 0, mask)

    def _from_stack(self, row: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
        images = self._arrays[0].reshaped((len(self.manifest.names), *shape))
        return images.rows(row, row + 1), self._arrays[1].rows(row, row + 1)[0] if self._arrays[1:] else None

    def _from_folder(self, row: int) -> tuple[Any, Any]:
        each = len(self._files) // len(self.manifest.names)
        paths = [self.output.path / name for name in self._files[row * each : (row + 1) * each]]
        if self.output.format == "raw":
            return np.fromfile(paths[0], np.uint8).view(dtype_named(self.manifest.dtype or "")), None
        image, *masks = (np.load(path) for path in paths)
        image = image.view(dtype_named("bfloat16")) if image.dtype.kind == "V" else image
        return image, (masks[0][0] if layouts.is_batched(self.manifest.layout) else masks[0]) if masks else None

    def close(self) -> None:
        """Windows cannot replace a file that is open."""
        self._arrays.clear()
