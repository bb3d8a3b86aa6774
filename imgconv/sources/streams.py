"""A file on disk or at a URL, open for reading."""

from typing import IO, cast

from imgconv.core import remote
from imgconv.core.errors import os_errors

_BLOCK = 1 << 23


def open_binary(path: str) -> IO[bytes]:
    if not remote.is_url(path):
        with os_errors("read", path):
            return open(path, "rb")
    system, inner = remote.file_system(path)
    with remote.errors("read", path):
        return cast(IO[bytes], system.open(inner, "rb", block_size=_BLOCK, cache_type="readahead"))
