"""The `.npy` and `.npz` formats, streamed. A `.npy` has the very bytes that `np.save` gives."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np

from imgconv.containers.manifest import Manifest, member_fingerprint
from imgconv.containers.streams import Stack, Stream, as_bytes
from imgconv.core.page import Array

_NAMES_AT_ONCE = 10_000


def header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """NumPy leaves room for the first length to grow, so the header's size does not depend on N."""
    form: Any = np.lib.format
    text = io.BytesIO()
    form.write_array_header_1_0(text, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return text.getvalue()


def write_npy(file: IO[bytes], stream: Stream) -> None:
    """The file must be able to seek if the stream's count is not known."""
    file.write(header(stream.dtype, stream.shape))
    count = stream.write(file)
    if stream.count is None:
        file.seek(0)
        file.write(header(stream.dtype, replace(stream, count=count).shape))


def write_npz(file: IO[bytes], stack: Stack, compress: bool, with_manifest: bool) -> Manifest:
    main = stack.counted()
    with zipfile.ZipFile(file, "w") as archive:
        written = [_add(archive, stack.name, main, compress)]
        manifest, others = stack.finish()
        written += [_add(archive, name, stream, compress) for name, stream in others.items()]
        if manifest.recipe or manifest.names:
            _add(archive, "names", _strings(manifest.names), compress)
        if manifest.classes is not None:
            _add(archive, "classes", _strings(manifest.classes), compress)
        manifest.files = {member.filename: member_fingerprint(member) for member in written}
        if with_manifest:
            _add(archive, "manifest", _text(manifest), compress)
    return manifest


def _add(archive: zipfile.ZipFile, name: str, stream: Stream, compress: bool) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(f"{name}.npy")  # dated 1980, so that the bytes are the same on any day
    member.create_system, member.external_attr = 3, 0o644 << 16
    member.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with archive.open(member, "w", force_zip64=True) as file:
        file.write(header(stream.dtype, stream.shape))
        for block in stream.blocks:
            # Deflate may depend on where its input was cut, and blocks are cut by timing.
            for piece in block if compress and block.ndim > 1 else [block]:
                file.write(as_bytes(piece))
    return member


def _strings(texts: list[str]) -> Stream:
    dtype = np.dtype(f"<U{max(map(len, texts), default=0) or 1}")
    blocks = (np.array(texts[at : at + _NAMES_AT_ONCE], dtype) for at in range(0, len(texts), _NAMES_AT_ONCE))
    return Stream(dtype, (), len(texts), blocks)


def _text(manifest: Manifest) -> Stream:
    """One string with no axis, so that `json.loads(str(npz["manifest"]))` reads it."""

    def blocks() -> Iterator[Array]:
        for piece in manifest.text():
            yield np.frombuffer(piece.encode("utf-32-le"), np.uint8)

    return Stream(np.dtype(f"<U{sum(map(len, manifest.text()))}"), (), 1, blocks(), batched=False)
