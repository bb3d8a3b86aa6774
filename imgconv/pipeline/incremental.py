"""`--incremental`: knowing what has changed, and copying the rest from the previous output."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from imgconv import __version__
from imgconv.containers.manifest import Manifest, current_manifest, read_json
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import open_tensor
from imgconv.core import layouts
from imgconv.core.errors import ImgconvError
from imgconv.core.layouts import ImageShape
from imgconv.core.losses import Losses
from imgconv.core.page import Array, dtype_named
from imgconv.pipeline.chunks import Sample
from imgconv.pipeline.collector import Collector
from imgconv.pipeline.digests import checksum
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin

_DECODERS = ("imagecodecs", "pillow", "tifffile", "openexr", "pi_heif")


@cache
def decoder_versions() -> dict[str, str | None]:
    from importlib import metadata

    versions: dict[str, str | None] = {"imgconv": __version__}
    for name in _DECODERS:
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions


def cache_path(output: Output) -> Path:
    return output.path / "imgconv.cache" if output.kind == "folder" else Path(f"{output.path}.cache")


def stage_cache(
    staging: Staging, output: Output, key: str, plan: str, found: list[str], record: Collector, manifest: Manifest
) -> None:
    """Call it when the output's files, and nothing else, have been staged."""
    rows, losses, start = {}, {}, 0
    for ordinal, group in groupby(record.ordinals):
        count = sum(1 for _ in group)
        rows[found[ordinal]] = [start, start + count]
        if lost := (record.losses_by_source or {}).get(ordinal):
            losses[start] = lost
        start += count
    document: dict[str, object] = {"key": key, "plan": plan, "rows": rows, "losses": losses}
    document |= {"checksum": checksum(staging.staged()), "manifest": _summed(manifest)}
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
        self._losses = {int(row): dict(lost) for row, lost in document["losses"].items()}
        # A C header cannot be read back, nor can a bare file whose type or mask shape is not recorded.
        described = manifest.dtype is not None and len(manifest.files) == len(manifest.names)
        can_copy = output.kind != "h" and (output.kind != "folder" or output.format == "npy" or described)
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
            return (
                cls(output, manifest, document) if checksum(output.arrays(manifest)) == document["checksum"] else None
            )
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

    def losses(self) -> Losses:
        total = Losses()
        for row, lost in self._losses.items():
            total.add(lost, self.manifest.names[row])
        return total

    def samples(self, rows: range, losses: dict[str, int]) -> Iterator[Sample]:
        losses.update(self._losses.get(rows.start, {}))
        manifest = self.manifest
        for row in rows:
            image = ImageShape(*(manifest.image_shapes[row] if manifest.image_shapes else manifest.image_shape or ()))
            shape = layouts.sample_shape(manifest.layout, image)
            array, mask = self._from_folder(row) if self.output.kind == "folder" else self._from_stack(row, shape)
            size, scale, offset = (tuple(key[row]) for key in (manifest.sizes, manifest.scales, manifest.offsets))
            origin = Origin(image, size, scale, offset, manifest.whites[row])
            yield Sample(array.reshape(shape), origin, manifest.pages[row] if manifest.pages else 0, mask)

    def _from_stack(self, row: int, shape: tuple[int, ...]) -> tuple[Array, Array | None]:
        """Copies, since each mapped row would hold a file descriptor while it waits for the sink."""
        images, *masks = self._arrays
        image = images.reshaped((len(self.manifest.names), *shape)).rows(row, row + 1).copy()
        return image, masks[0].rows(row, row + 1)[0].copy() if masks else None

    def _from_folder(self, row: int) -> tuple[Array, Array | None]:
        each = len(self._files) // len(self.manifest.names)
        paths = [self.output.path / name for name in self._files[row * each : (row + 1) * each]]
        if self.output.format == "raw":
            return np.fromfile(paths[0], np.uint8).view(dtype_named(self.manifest.dtype or "")), None
        image, *masks = (np.load(path) for path in paths)
        if image.dtype.kind == "V":
            image = image.view(dtype_named("bfloat16"))
        if not masks:
            return image, None
        return image, masks[0][0] if layouts.is_batched(self.manifest.layout) else masks[0]

    def close(self) -> None:
        """Windows cannot replace a file that is open."""
        self._arrays.clear()
