"""A bias that differs from pixel to pixel, held by value so that a recipe needs no other file."""

import base64
import math
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imgconv.core import notation
from imgconv.core.errors import ImgconvError, UsageError, os_errors
from imgconv.core.page import Array


@dataclass(frozen=True)
class BiasImage:
    shape: tuple[int, ...]
    data: bytes = field(repr=False)
    """Little-endian float64, in C order."""

    def array(self) -> Array:
        return np.frombuffer(self.data, "<f8").reshape(self.shape)

    def to_json(self) -> dict[str, Any]:
        return {"shape": list(self.shape), "float64_base64": base64.b64encode(self.data).decode()}


def is_file(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and value.lower().endswith(".npy"))


def parse(value: Any) -> tuple[float, ...] | BiasImage:
    """A bias from numbers, an array, a `.npy` path or a manifest. One axis means one number per channel."""
    if isinstance(value, BiasImage):
        return value
    if isinstance(value, dict):
        image = BiasImage(notation.shape("--bias", value["shape"]), base64.b64decode(value["float64_base64"]))
        if len(image.data) != 8 * math.prod(image.shape):
            raise UsageError("the bias image does not have as many numbers as its shape says.")
        value = image.array()
    elif is_file(value):
        value = _read(value)
    if not isinstance(value, np.ndarray) or value.ndim < 2:
        return notation.numbers("--bias", value, "numbers per channel, or a .npy file")
    if value.dtype.kind not in "fiu" or not value.size or not np.isfinite(value).all():
        raise UsageError("--bias must hold finite numbers only.")
    return BiasImage(value.shape, value.astype("<f8").tobytes())


def _read(path: str | os.PathLike[str]) -> Array:
    with os_errors("read", path):
        try:
            return np.array(np.lib.format.open_memmap(path, mode="r"))  # type: ignore[no-untyped-call,unused-ignore]
        except OSError:
            raise
        except Exception as error:  # NumPy's header parser lets the tokenizer's errors through
            raise ImgconvError(f"{path} is not a .npy array of numbers ({error}).") from error
