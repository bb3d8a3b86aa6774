"""A shard index opened as one tensor for each array."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from pathlib import PurePath

import numpy as np

from imgconv.containers.lookup import current_manifest
from imgconv.containers.manifest import Manifest, check_version, read_json
from imgconv.containers.manifest_keys import PER_SAMPLE
from imgconv.containers.tensor import Tensor, joined
from imgconv.core.errors import ImgconvError, counted, listed
from imgconv.core.page import Array
from imgconv.core.remote import Location


def open_shards(index: Location, open_output: Callable[[Location], list[Tensor]]) -> list[Tensor]:
    manifests = _filled_shards(index)
    parts: dict[str, list[Tensor]] = {}
    for path in manifests:
        arrays = [array for array in open_output(path) if array.is_numeric]
        for array in arrays:
            parts.setdefault(array.name if len(arrays) > 1 else "images", []).append(array)
    merged = _merged(list(manifests.values()))
    firsts = [0, *accumulate(len(manifest.names) for manifest in manifests.values())]
    return [
        _joined(str(index), name, parts[name], merged, firsts)
        for name in sorted(parts, key=lambda name: name != "images")
        if len(parts[name]) == len(manifests)
    ]


def _filled_shards(index: Location) -> dict[Location, Manifest]:
    """The shards that hold samples. Every shard must be there, as this index's plan wrote it."""
    document = read_json(index)
    check_version(document, index)
    names = document.get("shards")
    if not isinstance(names, list) or not all(isinstance(name, str) and _is_plain(name) for name in names):
        raise ImgconvError(f"{index} is damaged: its list of shards is not valid.")
    missing: list[str] = []
    stale: list[str] = []
    filled = {}
    for number, name in enumerate(names):
        path = index.parent / name
        manifest = current_manifest(path) if path.is_file() else None
        stamp = (manifest and manifest.shard) or {}
        if (stamp.get("plan"), stamp.get("index")) != (document.get("plan"), number):
            (stale if path.exists() else missing).append(name)
        elif manifest and manifest.names:
            filled[path] = manifest
    if missing or stale:
        kinds = ((missing, "missing {}"), (stale, "{} changed or left from another run"))
        lacks = [words.format(listed(shards, 20)) for shards, words in kinds if shards]
        raise ImgconvError(
            f"{index} lacks {counted(len(missing) + len(stale), 'shard')} of {len(names)}: {'; '.join(lacks)}. "
            "Run to-npy again, or its remaining parts."
        )
    if not filled:
        raise ImgconvError(f"{index} holds no samples.")
    return filled


def _is_plain(name: str) -> bool:
    return PurePath(name).name == name != "" and "\0" not in name


def _joined(origin: str, name: str, parts: list[Tensor], manifest: Manifest, firsts: list[int]) -> Tensor:
    """`firsts` has the number of each shard's first sample in the whole set."""
    first = parts[0]
    widens = name != "images" and all(part.dtype.kind in "iu" for part in parts)  # masks may be of 8 and of 16 bits
    dtype = np.result_type(*{part.dtype for part in parts}) if widens else first.dtype
    for part in parts:
        if part.shape[1:] != first.shape[1:] or not (widens or part.dtype == dtype):
            raise ImgconvError(
                f"{part.origin} holds {part.dtype} {part.shape[1:]}, but {first.origin} holds "
                f"{first.dtype} {first.shape[1:]}. Convert again with --size."
            )

    def piece(shard: int, start: int, stop: int) -> Array:
        values = parts[shard].flat(start, stop).astype(dtype, copy=False)
        return values + firsts[shard] if manifest.index_of(name) == name else values

    shape = (sum(part.shape[0] for part in parts), *first.shape[1:])
    flat = joined([part.size for part in parts], piece, dtype)
    return Tensor(origin, name, shape, dtype, flat, manifest.of_array(name, shape, dtype))


def _merged(manifests: list[Manifest]) -> Manifest:
    shapes = [manifest.shape or [0] for manifest in manifests]
    merged = replace(manifests[0], shape=[sum(shape[0] for shape in shapes), *shapes[0][1:]], shard=None)
    merged.files = {
        f"{number}/{name}": mark for number, own in enumerate(manifests) for name, mark in own.files.items()
    }
    for key in (*PER_SAMPLE, "skipped"):
        lists = [getattr(manifest, key) for manifest in manifests]
        setattr(merged, key, None if None in lists else [item for own in lists for item in own])
    if any(manifest.orientations for manifest in manifests):  # a shard with no turned image has no list
        merged.orientations = [turn for own in manifests for turn in own.orientations or [1] * len(own.names)]
    if any(manifest.alpha is False for manifest in manifests):
        merged.alpha = False
    if any(manifest.image_shape != merged.image_shape for manifest in manifests):  # rows of patches may differ
        merged.image_shapes = [list(own.image_of(row)) for own in manifests for row in range(len(own.names))]
        merged.image_shape = None
    if any(manifest.classes != merged.classes for manifest in manifests):
        merged.labels = merged.classes = None
    return merged
