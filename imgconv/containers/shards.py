"""A shard index opened as one tensor."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from imgconv.containers.manifest import PER_SAMPLE, Manifest, check_version, current_manifest, read_json
from imgconv.containers.tensor import Tensor, joined
from imgconv.core.errors import ImgconvError, counted, listed


def open_shards(index: Path, open_arrays: Callable[[Path], list[Tensor]]) -> list[Tensor]:
    document = read_json(index)
    check_version(document, index)
    names = document.get("shards")
    if not isinstance(names, list) or not all(isinstance(name, str) and _is_plain(name) for name in names):
        raise ImgconvError(f"{index} is damaged: its list of shards is not valid.")
    missing: list[str] = []
    stale: list[str] = []
    filled = []
    for number, name in enumerate(names):
        path = index.parent / name
        manifest = current_manifest(path) if path.is_file() else None
        stamp = (manifest and manifest.shard) or {}
        if (stamp.get("plan"), stamp.get("index")) != (document.get("plan"), number):
            (stale if path.exists() else missing).append(name)
        elif manifest and manifest.names:
            filled.append(path)
    if missing or stale:
        kinds = ((missing, "missing {}"), (stale, "{} changed or left from another run"))
        lacks = [words.format(listed(shards, 20)) for shards, words in kinds if shards]
        raise ImgconvError(
            f"{index} lacks {counted(len(missing) + len(stale), 'shard')} of {len(names)}: {'; '.join(lacks)}. "
            "Run to-npy again, or its remaining parts."
        )
    if not filled:
        raise ImgconvError(f"{index} holds no samples.")
    shards = [[array for array in open_arrays(path) if array.is_numeric] for path in filled]
    return [_joined(index, parts) for parts in zip(*shards, strict=False)]


def _is_plain(name: str) -> bool:
    return Path(name).name == name != "" and "\0" not in name


def _joined(index: Path, parts: tuple[Tensor, ...]) -> Tensor:
    first = parts[0]
    for part in parts:
        if (part.shape[1:], part.dtype) != (first.shape[1:], first.dtype):
            raise ImgconvError(
                f"{part.origin} holds {part.dtype} {part.shape[1:]}, but {first.origin} holds "
                f"{first.dtype} {first.shape[1:]}. Convert again with --size."
            )
    shape = (sum(part.shape[0] for part in parts), *first.shape[1:])
    sizes = [part.size for part in parts]
    flat = joined(sizes, lambda which, start, stop: parts[which].flat(start, stop), first.dtype)
    manifests = [part.manifest for part in parts if part.manifest]
    manifest = _merged(manifests, shape) if len(manifests) == len(parts) else None
    name = "images" if first.origin.lower().endswith(".npy") else first.name
    return Tensor(str(index), name, shape, first.dtype, flat, manifest)


def _merged(manifests: list[Manifest], shape: tuple[int, ...]) -> Manifest:
    merged = replace(manifests[0], shape=list(shape), shard=None, files={})
    for key in (*PER_SAMPLE, "skipped"):
        lists = [getattr(manifest, key) for manifest in manifests]
        setattr(merged, key, None if None in lists else [item for own in lists for item in own])
    if any(manifest.classes != merged.classes for manifest in manifests):
        merged.labels = merged.classes = None
    return merged
