"""OpenEXR. Each part of a multi-part file is a page."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import numpy as np
import OpenEXR

from imgconv.codecs.base import TRUNCATED, ImageFile, Wanted
from imgconv.core.errors import ImageError
from imgconv.core.page import Page

_lock = threading.Lock()
_readers = 0
_redirection = ExitStack()


@contextmanager
def _warnings_to_stderr() -> Iterator[None]:
    """OpenEXR prints a damaged part's warning on sys.stdout, which is for data. Readers share one redirection."""
    global _readers
    with _lock:
        if not _readers:
            _redirection.enter_context(redirect_stdout(sys.stderr))
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _redirection.close()


class Exr(ImageFile):
    format = "EXR"

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.parts: Any = None
        self.headers = [dict(part.header) for part in self._open(header_only=True).parts]
        if not self.headers:
            raise ImageError(TRUNCATED)
        self.pages = len(self.headers)
        self.seek(0)

    def _open(self, header_only: bool) -> Any:
        with _warnings_to_stderr():
            return OpenEXR.File(io.BytesIO(self.data), separate_channels=True, header_only=header_only)

    def seek(self, index: int) -> None:
        self.index = index
        (left, top), (right, bottom) = self.headers[index]["dataWindow"]
        self.width, self.height = int(right) - int(left) + 1, int(bottom) - int(top) + 1
        self.pixel_bytes = 8 * len(self.headers[index]["channels"])

    def decode(self, wanted: Wanted) -> Page:
        if self.parts is None:
            self.parts = self._open(header_only=False).parts
        if len(self.parts) < self.pages:  # the library leaves out a part that it cannot read
            raise ImageError(TRUNCATED)
        channels = {name: channel.pixels for name, channel in self.parts[self.index].channels.items()}
        if "RY" in channels or any(
            p.shape != (self.height, self.width) or p.dtype == object for p in channels.values()
        ):
            raise ImageError("it has subsampled chroma or deep samples. Save it as flat RGB.")
        # The picture's own channels, then alpha. A file with neither gives all it has, by name.
        names = next((list(kind) for kind in ("RGB", "Y") if set(kind) <= set(channels)), [])
        alpha = bool(names) and "A" in channels
        names = [*names, "A"] if alpha else names or sorted(channels)
        if len(names) < len(channels):
            self.note("layers")
        pixels = np.stack([channels[name] for name in names], axis=-1)
        page = Page.of(pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels, alpha)
        page.premultiplied = alpha  # EXR's convention
        return page
