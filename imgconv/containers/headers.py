"""The headers of `.npy`, `.npz` and `.safetensors` files, and bare buffers, as tensors."""

import io
import json
import math
import struct
import warnings
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from imgconv.containers import storage
from imgconv.containers.storage import Bytes
from imgconv.containers.tensor import Tensor, fit_shape
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.page import SAFETENSORS_DTYPES, Array, dtype_named

NPY_MAGIC = b"\x93NUMPY"
_MAX_NPY_HEADER = 1 << 16
_MAX_SAFETENSORS_HEADER = 100_000_000  # the format's own limit
_MAX_AXES = 32


@dataclass(frozen=True)
class Buffer:
    """How to read bytes that have no header."""

    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    offset: int = 0
    row_stride: int | None = None
    byte_order: str = "little"
    layout: str | None = None


def _checked_shape(shape: Any, origin: str) -> tuple[int, ...]:
    lengths = isinstance(shape, tuple | list) and all(type(n) is int and n >= 0 for n in shape)
    if not lengths or len(shape) > _MAX_AXES or math.prod(filter(None, shape)) >= 2**59:
        raise ImgconvError(f"{origin} has an impossible shape in its header.")
    return tuple(shape)


def npy(data: Bytes, size: int, origin: str, name: str) -> Tensor:
    head = io.BytesIO(data(0, min(size, _MAX_NPY_HEADER)).tobytes())
    form: Any = np.lib.format
    try:
        with warnings.catch_warnings(action="ignore"):
            read = form.read_array_header_1_0 if form.read_magic(head)[0] == 1 else form.read_array_header_2_0
            shape, fortran, stored = read(head, max_header_size=_MAX_NPY_HEADER)
    except Exception as error:  # NumPy's parser lets the tokenizer's errors through
        raise ImgconvError(f"{origin} has a damaged .npy header ({str(error)[:80]}).") from error
    shape = _checked_shape(shape, origin)
    # NumPy has no name for bfloat16, and saves it as two opaque bytes.
    dtype = dtype_named("bfloat16") if stored.str[1:] == "V2" and not stored.names else stored.newbyteorder("=")
    needed = head.tell() + math.prod(shape) * dtype.itemsize
    if size < needed and not dtype.hasobject:
        raise ImgconvError(f"{origin} is cut short: {dtype} {shape} needs {needed:,} bytes, but it has {size:,}.")
    flat = storage.c_order(data, head.tell(), dtype, swap=not stored.isnative)
    notes = []
    if size > needed and not dtype.hasobject:
        notes.append(f"{origin} has {size - needed:,} more bytes after its array, which were not read")
    return Tensor(
        origin,
        name,
        shape,
        dtype,
        storage.fortran_order(flat, shape, dtype) if fortran else flat,
        None,
        tuple(notes),
    )


def npz(source: Path | IO[bytes], data: Bytes, size: int, origin: str) -> list[Tensor]:
    try:
        archive = zipfile.ZipFile(source)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise ImgconvError(
                f"{origin} is a PyTorch file, which is a pickle, and imgconv never loads pickles. "
                "Save it with np.save(path, tensor.detach().cpu().numpy())."
            )
        found = [
            npy(_member(archive, member, data, size, origin), member.file_size, origin, member.filename[:-4])
            for member in members
        ]
    except (zipfile.BadZipFile, struct.error, ValueError, RuntimeError, OverflowError) as error:
        raise ImgconvError(f"{origin} is a damaged .npz ({error}). Is it fully written?") from error
    if all(member.compress_type == zipfile.ZIP_STORED for member in members):
        archive.close()
    return found


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, data: Bytes, size: int, origin: str) -> Bytes:
    if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
        return storage.Unpacked(archive.open(member), origin)
    if not 0 <= member.header_offset <= size - 30:
        raise ValueError("a member lies outside it")
    start = member.header_offset + 30 + sum(struct.unpack("<HH", data(member.header_offset + 26, 4).tobytes()))
    if start + member.file_size > size:
        raise ValueError("a member runs past its end")
    return lambda offset, length: data(start + offset, length)


def looks_like_safetensors(head: bytes, size: int) -> bool:
    return head[8:10] in (b'{"', b"{}") and int.from_bytes(head[:8], "little") <= size - 8


def safetensors(data: Bytes, size: int, origin: str) -> list[Tensor]:
    length = int.from_bytes(data(0, min(size, 8)).tobytes(), "little")
    try:
        if length > min(size - 8, _MAX_SAFETENSORS_HEADER):
            raise ValueError("its header is longer than the file")
        header = dict(json.loads(data(8, length).tobytes()))
        header.pop("__metadata__", None)
        return [_entry(name, entry, data, 8 + length, size, origin) for name, entry in header.items()]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ImgconvError(f"{origin} is a damaged .safetensors file ({error}).") from error


def _entry(name: str, entry: Any, data: Bytes, base: int, size: int, origin: str) -> Tensor:
    shape = _checked_shape(entry["shape"], origin)
    start, end = _checked_shape(entry["data_offsets"][:1], origin)[0], entry["data_offsets"][1]
    dtype = _safetensors_dtype(entry["dtype"])
    if end - start != math.prod(shape) * dtype.itemsize or base + end > size:
        raise ValueError(f"the bytes of {name!r} do not fit its shape or the file")
    flat = storage.c_order(data, base + start, dtype)
    if dtype.name.startswith("float8"):

        def widened(first: int, stop: int) -> Array:
            return flat(first, stop).astype(np.float32)

        return Tensor(origin, name, shape, np.dtype(np.float32), widened, None, (f"{name} is stored as {dtype}",))
    return Tensor(origin, name, shape, dtype, flat)


@cache
def _safetensors_dtype(code: str) -> np.dtype[Any]:
    if code in ("F8_E4M3", "F8_E5M2"):
        import ml_dtypes

        found: np.dtype[Any] = np.dtype(ml_dtypes.float8_e4m3fn if code == "F8_E4M3" else ml_dtypes.float8_e5m2)
        return found
    names = {known: name for name, known in SAFETENSORS_DTYPES.items()}
    if code not in names:
        raise ValueError(f"imgconv does not read the type {code}")
    return dtype_named(names[code])


def bare(data: Bytes, size: int, origin: str, name: str, buffer: Buffer) -> Tensor:
    if buffer.dtype is None or buffer.shape is None:
        raise UsageError(
            f"{origin} has no header that imgconv knows. If it is bare numbers ({size:,} bytes), "
            f"give {'--dtype' if buffer.shape else '--shape and --dtype'}, as in --shape 1,3,224,224 --dtype float32."
        )
    dtype, swap, have = dtype_named(buffer.dtype), buffer.byte_order == "big", size - buffer.offset
    if have < 0:
        raise ImgconvError(f"--offset {buffer.offset} is past the end of {origin}, which has {size:,} bytes.")
    if buffer.row_stride is None:
        shape = None if have % dtype.itemsize else fit_shape(buffer.shape, have // dtype.itemsize)
        if shape is None:
            raise _misfit(origin, buffer, have, abs(math.prod(buffer.shape)) * dtype.itemsize)
        return Tensor(origin, name, shape, dtype, storage.c_order(data, buffer.offset, dtype, swap))
    layout, stride = buffer.layout, buffer.row_stride
    interleaved = layout.endswith(("c", "last")) if layout else len(buffer.shape) > 2 and buffer.shape[-1] <= 4
    split = -2 if interleaved else -1
    length = math.prod(buffer.shape[split:])
    padding = stride - length * dtype.itemsize
    if length < 1 or padding < 0:
        raise UsageError(f"--row-stride {stride} cannot hold a row of --shape, which is {stride - padding} bytes.")
    # The last row may come without its padding.
    rows = next((total // stride for total in (have, have + padding) if total % stride == 0), None)
    shape = None if rows is None else fit_shape(buffer.shape, rows * length)
    if shape is None:
        raise _misfit(origin, buffer, have, abs(math.prod(buffer.shape[:split])) * stride)
    return Tensor(origin, name, shape, dtype, storage.padded_rows(data, buffer.offset, dtype, swap, length, stride))


def _misfit(origin: str, buffer: Buffer, have: int, needed: int) -> ImgconvError:
    shape = buffer.shape or ()
    way_out = "Check the shape, dtype, offset and row stride."
    if needed and have > needed and have % needed == 0 and -1 not in shape:
        way_out = f"That is {have // needed} times as many: try a -1 in the shape, or a wider dtype."
    after = " after --offset" if buffer.offset else ""
    return ImgconvError(
        f"{origin} has {have} bytes{after}, but {buffer.dtype} of shape {','.join(map(str, shape))} needs "
        f"{'a multiple of ' if -1 in shape else ''}{needed}. {way_out}"
    )
