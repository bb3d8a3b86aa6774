"""The right bytes, read in the wrong byte order or as the wrong type."""

from collections.abc import Callable
from functools import partial
from itertools import permutations

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.core.page import Array, dtype_named, is_float
from imgconv.diagnose.causes.cause import Cause, Diagnosis, Mismatch
from imgconv.diagnose.measures import fits_in

_SAME_WIDTH = (
    ("uint8", "int8"),
    ("float16", "bfloat16", "uint16", "int16"),
    ("float32", "int32", "uint32"),
    ("float64", "int64"),
)
_FIX = "Read the buffer as the type that it was written in (--dtype)."
_PROBE = 1 << 12
_BLOCK = 1 << 18


def other_byte_order(mismatch: Mismatch) -> Diagnosis | None:
    a, b = mismatch.a.tensor, mismatch.b.tensor
    # Either side can be mended to give the other, so the wrong one is told by its wild values.
    good, bad = sorted((a, b), key=_wildness)
    if not _is_mended(bad, good, _swapped):
        return None
    side, flag = ("B", "--byte-order") if bad is b else ("A", "--a-byte-order")
    fix = f"Write both in one byte order, or read bare bytes with {flag} big."
    return Diagnosis([Cause("byte-order", f"The bytes of each of {side}'s values are swapped. {fix}")])


def other_dtype(mismatch: Mismatch) -> Diagnosis | None:
    a, b = mismatch.a.tensor, mismatch.b.tensor
    if a.dtype != b.dtype and _have_same_bytes(a, b):
        return Diagnosis([Cause("dtype", f"A and B hold the same bytes, as {a.dtype} and as {b.dtype}. {_FIX}")])
    for side, bad, good in (("B", b, a), ("A", a, b)):
        for written, read in (pair for names in _SAME_WIDTH for pair in permutations(names, 2)):
            if _is_mended(bad, good, partial(_reread, read=read, written=written)):
                return Diagnosis([misread(side, written, read)])
    return None


def misread(side: str, written: str, read: str) -> Cause:
    return Cause("dtype", f"{side} holds {written} bytes that were read as {read}. {_FIX}")


def _swapped(values: Array) -> Array:
    return np.asarray(values.view(f"u{values.itemsize}").byteswap().view(values.dtype))


def _reread(values: Array, read: str, written: str) -> Array | None:
    """None where the values cannot have come from the type `read`."""
    return values.astype(dtype_named(read)).view(dtype_named(written)) if fits_in(values, read) else None


def _is_mended(bad: Tensor, good: Tensor, mend: Callable[[Array], Array | None]) -> bool:
    """Whether mending brings all of `bad` to `good`, up to a narrow float's rounding, when it was far from it."""
    if bad.size != good.size:
        return False
    was_far = False
    starts = [0, *range(_PROBE, good.size, _BLOCK)]
    for start, stop in zip(starts, [*starts[1:], good.size], strict=True):
        given, wanted = bad.flat(start, stop), good.flat(start, stop).astype(np.float64)
        mended = mend(given)
        if mended is None or not _is_close(mended, wanted, 2**-7 if is_float(mended.dtype) else 0):
            return False
        was_far = was_far or not _is_close(given, wanted, 0.1)
    return was_far


def _is_close(values: Array, wanted: Array, share: float) -> bool:
    floor = 1e-3 * share * float(np.median(np.abs(np.nan_to_num(wanted))))
    return bool(np.allclose(values.astype(np.float64), wanted, rtol=share, atol=floor, equal_nan=True))


def _have_same_bytes(a: Tensor, b: Tensor) -> bool:
    if a.size * a.dtype.itemsize != b.size * b.dtype.itemsize:
        return False
    ours, theirs = (side.blocks(_BLOCK // side.dtype.itemsize) for side in (a, b))
    return all(one.tobytes() == other.tobytes() for one, other in zip(ours, theirs, strict=True))


def _wildness(tensor: Tensor) -> float:
    """Swapped floats have any exponent, and swapped integers are large and jump about."""
    start = max(tensor.size - _PROBE, 0) // 2
    values = np.nan_to_num(tensor.flat(start, min(start + _PROBE, tensor.size)).astype(np.float64))
    if is_float(tensor.dtype):
        return float(np.abs(np.frexp(values)[1]).mean())
    return float(np.abs(np.diff(values, prepend=0)).mean())
