"""A caller's array, from whichever library, as NumPy's."""

from typing import Any

import numpy as np

from imgconv.core.page import Array, dtype_named


def is_torch(value: object) -> bool:
    """Told without importing torch."""
    return any(kind.__module__ == "torch" and kind.__name__ == "Tensor" for kind in type(value).__mro__)


def as_array(value: Any) -> Array:
    """Like `np.asarray`, but a torch tensor may have gradients, be on a GPU or be bfloat16, also in a list."""
    if isinstance(value, list | tuple) and value and is_torch(value[0]):
        return np.asarray([as_array(item) for item in value])
    if not is_torch(value):
        return np.asarray(value)
    if value.is_quantized:
        value = value.dequantize()
    if value.dtype.is_floating_point and str(value.dtype) not in ("torch.float16", "torch.float32", "torch.float64"):
        widened: Array = value.float().numpy(force=True)
        return widened.astype(dtype_named("bfloat16")) if str(value.dtype) == "torch.bfloat16" else widened
    return np.asarray(value.numpy(force=True))
