"""What a folder or an archive gives, when it holds files of several kinds."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from imgconv.codecs.images import is_image_file
from imgconv.codecs.suffixes import IMAGE_SUFFIXES, NEWER_SUFFIXES
from imgconv.containers.manifest import FOLDER_MANIFEST
from imgconv.core import remote
from imgconv.core.errors import UsageError, listed
from imgconv.sources.folders import Glob, Walk
from imgconv.sources.inputs import Input, file_kind, inside
from imgconv.sources.kinds import TENSOR, is_archive, kind_of, role_of
from imgconv.sources.listing import Listing
from imgconv.sources.source import Source

COMMON_SUFFIXES = IMAGE_SUFFIXES - NEWER_SUFFIXES

# The words by which `datasets` knows a split, in a folder's or a file's name.
_WORDS = "train|training|validation|valid|val|dev|test|testing|eval|evaluation"
_WHOLE_NAME = re.compile(rf"(?:^|/)({_WORDS})[./]")
_IN_A_NAME = re.compile(rf"(?:^|[-._ /0-9])({_WORDS})(?=[-._ /0-9])")
_SHARD = re.compile(r"(?:^|/)([^/]+)-[0-9]{5}-of-[0-9]{5}[^/]*$")


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot and "/" not in suffix else ""


def ignore(listing: Listing, names: Iterable[str]) -> None:
    sidecar = (listing.options.sidecar or "").lower()
    suffixes = Counter(suffix_of(name) for name in names if not (sidecar and name.lower().endswith(sidecar)))
    listing.ignored.update({f".{suffix}" if suffix else "(no extension)": n for suffix, n in suffixes.items()})


def images_among(names: list[str]) -> list[str]:
    """Those in the common formats or, where there is none, in the others."""
    return _with_suffix(names, COMMON_SUFFIXES) or _with_suffix(names, NEWER_SUFFIXES)


def _with_suffix(names: list[str], suffixes: frozenset[str]) -> list[str]:
    endings = {f".{suffix}" for suffix in suffixes}
    return [name for name in names if name[name.rfind(".") :].lower() in endings]


def folder_contents(listing: Listing, folder: Input) -> list[Source | Input]:
    """Its images, or the files in it that hold or name images."""
    glob = Glob(folder.pattern or (), on_disk=not remote.is_url(folder.path))
    walk = Walk(glob, listing.ignored)
    names = walk.names(folder.path)
    images, holders = _choose(listing, folder, glob, names)
    taken = {*images, *holders} if len(images) + len(holders) < len(names) else None
    rest = [name for name in names if name not in taken] if taken is not None else []
    ignore(listing, _unnamed(rest, holders))
    listing.remarks += _how_to_reach(listing, folder, rest) if images or holders else []

    lead = f"{folder.name}/" if folder.name else ""
    own = _output_folders(listing, walk.visited, images, rest)
    listing.folders += [path for name, path in walk.visited.items() if name not in own]
    listing.walked += [(lead + name).rstrip("/") for name in walk.visited if name not in own]

    def image(name: str) -> Source:
        return Source(lead + name, listing.base, file=inside(folder.path, name) if at_url else None)

    def holder(name: str) -> Input:
        path = inside(folder.path, name)
        return Input(
            path,
            TENSOR if folder.address else file_kind(path) or TENSOR,
            None,
            folder.address,
            lead + name,
            split_of(lead + name),
        )

    at_url = remote.is_url(folder.path)
    if not (holders or at_url):  # there may be a million
        return [Source(lead + name, listing.base) for name in images]
    held, kept = set(holders), {*images, *holders}
    return [holder(name) if name in held else image(name) for name in names if name in kept]


def _unnamed(rest: list[str], holders: list[str]) -> list[str]:
    """Without the files that a table or a manifest is there to name."""
    if holders == [FOLDER_MANIFEST]:
        return []
    homes = tuple(name[: name.rfind("/") + 1] for name in holders if role_of(name) == "table")
    return [name for name in rest if not (name.startswith(homes) and suffix_of(name) in IMAGE_SUFFIXES)]


def _choose(listing: Listing, folder: Input, glob: Glob, names: list[str]) -> tuple[list[str], list[str]]:
    """The images, and the files that hold or name images. The first kind that is there shuts out the others."""
    if glob.parts:
        asked = [n for n in names if (glob.names_extension or is_archive(n)) and glob.matches_itself(n)]
        holders = {name for name in asked if folder.address or file_kind(inside(folder.path, name))}
        images = {*asked, *images_among(names)} - holders
        if images or holders:
            return [name for name in names if name in images], [name for name in names if name in holders]
    if listing.options.needs_table_input and (tables := _tables(names)):
        return [], tables
    if listing.options.needs_table_input and (tables := [name for name in names if role_of(name) == "table"]):
        raise UsageError(f"{remote.shown(folder.path)} holds the tables {listed(tables)}. Give one as the input.")
    if common := _with_suffix(names, COMMON_SUFFIXES):
        return common, []
    names = [name for name in names if not _is_output(listing, inside(folder.path, name))]
    tensors, newer = _tensors(names, released=True), images_among(names)
    packed = _tables(names, only_embedding=True) or list(filter(is_archive, names))
    if tensors and not ((newer or packed) and _is_earlier_output(inside(folder.path, tensors[0]))):
        return [], tensors
    if newer:
        return newer, []
    if packed := packed or _tensors(names, released=False):
        return [], packed
    # A DICOM series often has no extensions, or numbers in their place.
    return [n for n in names if not suffix_of(n).isalpha() and is_image_file(inside(folder.path, n))], []


def _tables(names: list[str], only_embedding: bool = False) -> list[str]:
    """Those that hold images, else a Hugging Face imagefolder's metadata, else the only table there is."""
    kinds = {name: kind for name in names if (kind := kind_of(name)) and kind.role == "table"}
    # `datasets` leaves the results of map and filter beside a saved dataset.
    tables = [name for name in kinds if not posixpath.basename(name).startswith("cache-")]
    metadata = [name for name in tables if posixpath.basename(name).startswith("metadata.")]
    embedding = [name for name in tables if kinds[name].embeds and name not in metadata]
    return embedding if only_embedding else metadata or embedding or (tables if len(tables) == 1 else [])


def _tensors(names: list[str], released: bool) -> list[str]:
    from imgconv.containers.base import Rank
    from imgconv.containers.table import SHARD_INDEX, container_for
    from imgconv.containers.table import role_of as companion_role

    if FOLDER_MANIFEST in names:
        return [FOLDER_MANIFEST]
    found = [(name, container_for(name)) for name in names if not companion_role(posixpath.basename(name))]
    worst = Rank.OUTPUT if released else Rank.DUMP
    return [name for name, kind in found if kind and kind is not SHARD_INDEX and kind.rank <= worst]


def split_of(name: str) -> str | None:
    """The split that a dataset's file belongs to. `test_set/train/0.parquet` is of `train`."""
    stated = re.search(r"(?:^|/)split=(\w[^/]*)/", name, re.IGNORECASE)
    if stated and not (stated[1].isdigit() and split_of(name[stated.end() :])):  # split=1/train.parquet is a fold's
        return stated[1]
    shard = _SHARD.search(name)
    if shard and shard[1] != "data":
        return shard[1]
    if shard and "/" in name:  # as `save_to_disk` writes: SPLIT/data-00000-of-00001.arrow
        return name.split("/")[-2]
    word = _WHOLE_NAME.search(name.lower()) or _IN_A_NAME.search(name.lower())
    return word[1] if word else None


def with_own_splits(found: list[Source | Input]) -> list[Source | Input]:
    """Beside `train.parquet`, `holdout.parquet` is a split too, though its name is not a usual one."""
    homes = {posixpath.dirname(item.name) for item in found if isinstance(item, Input) and item.split}

    def named(item: Source | Input) -> Source | Input:
        if isinstance(item, Source) or item.split or not (item.kind and item.kind.role == "table" and item.kind.embeds):
            return item
        path = PurePosixPath(item.name)
        has_own_folder = path.parent.name and posixpath.dirname(item.name) not in homes
        return item._replace(split=path.parent.name if has_own_folder else path.stem)

    return list(map(named, found)) if homes else found


def _how_to_reach(listing: Listing, folder: Input, rest: list[str]) -> list[str]:
    root = remote.shown(folder.path).rstrip("/\\")
    notes, has_flags = [], listing.options.labels is not None or listing.options.needs_table_input
    if listing.options.outputs and not has_flags and (tables := _tables(rest)):
        notes.append(f"{listed(tables, 2)} in {root} not read; add --label-column, or give a table as the input")
    if newer := sorted({suffix_of(name) for name in rest} & NEWER_SUFFIXES):
        notes.append(f"to read the .{newer[0]} files instead, give '{root}/**/*.{newer[0]}'")
    return notes


def _is_output(listing: Listing, path: str) -> bool:
    """Whether it is one of this run's files: its output, a shard, or an array or manifest beside them."""
    for output in map(os.path.abspath, listing.options.outputs):
        stem, suffix = os.path.splitext(output)
        ending = r"(-[0-9]{5,})?\.[^/\\]+" if suffix else r"[/\\].*"
        if re.fullmatch(re.escape(stem).replace(r"\{split\}", r"[^/\\]+") + ending, os.path.abspath(path)):
            return True
    return False


def _is_earlier_output(path: str) -> bool:
    from imgconv.containers.lookup import describe

    place = remote.locate(path)
    return place.name == FOLDER_MANIFEST or (file_kind(path) is TENSOR and describe(place).manifest is not None)


def _output_folders(listing: Listing, visited: dict[str, str], images: list[str], rest: list[str]) -> set[str]:
    """The folders with no image that this run writes into, or that hold an earlier output. They are no classes."""
    if len(visited) < 2:
        return set()
    bare = set(visited) - _with_parents({name.rpartition("/")[0] for name in images}) - {""}
    if not bare:
        return set()
    outputs = [Path(os.path.realpath(output)) for output in listing.options.outputs if not remote.is_url(output)]
    written = {name for name in bare if any(out.is_relative_to(os.path.realpath(visited[name])) for out in outputs)}
    for name in rest:
        folder, _, file = name.rpartition("/")
        is_undecided = folder in bare and not _with_parents({folder}) & written
        if is_undecided and _is_earlier_output(inside(visited[folder], file)):
            written.add(folder)
    return {name for name in bare if name in _with_parents(written) or _with_parents({name}) & written}


def _with_parents(folders: set[str]) -> set[str]:
    return {folder[: found.start()] for folder in folders for found in re.finditer("/|$", folder)}
