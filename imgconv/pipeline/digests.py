"""Telling by content, never by time, whether files have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from imgconv.core.threads import ordered_map
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.source import Source

_WORTH_THREADS = 1 << 15
_BLOCK = 1 << 20


def digests(sources: Sequence[Source], reader: ArchiveReader, jobs: int) -> list[str]:
    """For each source, the size and content hash of it and its mask. Times play no part."""
    fetched = map(reader.fetch, sources)
    first = _digest(next(fetched))
    small = int(first.partition(":")[0]) < _WORTH_THREADS
    return [first, *(map(_digest, fetched) if small or jobs == 1 else ordered_map(_digest, fetched, jobs))]


def _digest(source: Source) -> str:
    digest, size = hashlib.sha256(), 0
    try:
        for part in (source.content, source.mask):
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


def checksum(paths: Iterable[str | Path]) -> int:
    """Of every byte: a fingerprint's spot checks are too few for samples that will be copied."""
    from imagecodecs import deflate_crc32

    total = 0
    for path in paths:
        for block in _blocks(path):
            total = deflate_crc32(block, total)
    return total
