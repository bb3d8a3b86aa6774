"""Images inside archives, read without unpacking them to disk."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from imgconv.core import remote
from imgconv.core.errors import ImageError, ImgconvError, byte_size, counted, listed
from imgconv.sources.contents import COMMON_SUFFIXES, ignore, images_among, suffix_of
from imgconv.sources.entries import Entry, unpacked
from imgconv.sources.fetcher import Fetcher
from imgconv.sources.folders import is_hidden
from imgconv.sources.inputs import Input
from imgconv.sources.listing import Listing, NeedsListing
from imgconv.sources.source import Member, Source

MAX_MEMBER_BYTES = 2**31
_LARGEST_SIDECAR = 1 << 24


def add_archive(listing: Listing, archive: Input, may_stream: bool) -> None:
    assert archive.kind
    if may_stream and archive.kind.load().is_stream(archive.path):
        listing.entries.append(partial(_streamed, listing, archive))
        listing.complete = False
    else:
        with closing(_open(archive)) as reader:
            listing.entries += _listed(listing, archive, reader)


def _open(archive: Input) -> Any:
    assert archive.kind
    return archive.kind.load().READER(archive.path)


def _visible(reader: Any) -> Iterator[Entry]:
    return (entry for entry in reader.entries() if entry.name)


def _is_shown(name: str) -> bool:
    return not any(map(is_hidden, name.split("/")))


def _listed(listing: Listing, archive: Input, reader: Any) -> list[Source]:
    sidecar, shown = (listing.options.sidecar or "").lower(), remote.shown(archive.path)
    entries, contents = [], dict[Member | None, bytes]()
    for entry in _visible(reader):
        entries.append(entry)
        if sidecar and entry.member and entry.name.lower().endswith(sidecar) and entry.member.size <= _LARGEST_SIDECAR:
            try:
                contents[entry.member] = reader.read(entry.member)
            except ImageError as error:
                raise ImgconvError(f"{shown}/{entry.name}: {error}") from error
    members, repeated = unpacked(entries)
    names = list(filter(_is_shown, members))
    images = images_among(names)
    ignore(listing, set(names) - set(images))
    for name in names if sidecar else ():
        if members[name] in contents:
            listing.sidecars[_source(listing, archive, name, None).name] = contents[members[name]]
    if repeated := sorted(set(repeated) & set(images)):
        listing.remarks.append(f"{shown} holds {listed(repeated, 3)} more than once; the last copy is used")
    if doubtful := [entry.name for entry in entries if entry.doubtful_name]:
        listing.remarks.append(
            f"{shown} has {counted(len(doubtful), 'name')} not in UTF-8, read as code page 437 ({doubtful[0]}); "
            "if that looks wrong, unpack it first"
        )
    return [_source(listing, archive, name, members[name]) for name in images]


def _streamed(listing: Listing, archive: Input) -> Iterator[Source]:
    """The images with their bytes, in one pass. From a link on, or with no common image, it takes the whole listing."""
    given: dict[str, Member] = {}
    others = []
    with closing(_open(archive)) as reader:
        for name, member, *_ in _visible(reader):
            if member is None or name in given:
                break
            if _is_shown(name) and suffix_of(name) in COMMON_SUFFIXES:
                given[name] = member
                source = _source(listing, archive, name, member)
                yield source if source.problem else source._replace(data=reader.read(member))
            elif _is_shown(name):
                others.append(name)
        else:
            if given:
                ignore(listing, others)
                return
    with closing(_open(archive)) as reader:
        sources = _listed(listing, archive, reader)
    if [source.member for source in sources[: len(given)]] != list(given.values()):
        raise NeedsListing(f"{remote.shown(archive.path)} holds a file more than once. Unpack it first.")
    with Fetcher(sources[len(given) :]) as fetcher:
        yield from fetcher.attach(sources[len(given) :])


def _source(listing: Listing, archive: Input, name: str, member: Member | None) -> Source:
    problem = None
    if member is None:
        problem = "it is a link to something that the archive does not hold."
    elif member.size > MAX_MEMBER_BYTES:
        problem = f"it unpacks to {byte_size(member.size)}, past the limit of 2 GiB for a member. Extract it first."
    name = f"{archive.name}/{name}" if archive.name else name
    return Source(name, listing.base, member, None if member else b"", problem, split=archive.split)
