"""What `inspect` is told that an array should be."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imgconv.core import choices, notation
from imgconv.core.page import is_float
from imgconv.diagnose.inspection import ArrayInfo


@dataclass(frozen=True)
class Expectations:
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    range: tuple[float, float] | None = None
    finite: bool = False

    @classmethod
    def parse(cls, shape: Any, dtype: Any, range: Any, finite: bool) -> "Expectations":
        return cls(
            None if shape is None else notation.shape("--expect-shape", shape),
            None if dtype is None else notation.word("--expect-dtype", dtype, choices.STORED_DTYPES),
            None if range is None else notation.span("--expect-range", range),
            finite,
        )

    def failures(self, info: ArrayInfo, dtype: np.dtype[Any]) -> list[str]:
        failures = []
        if self.shape and not _matches(self.shape, info.shape):
            failures.append(f"expected shape {self.shape}, but it is {info.shape}")
        if self.dtype and self.dtype != info.dtype:
            failures.append(f"expected dtype {self.dtype}, but it is {info.dtype}")
        is_real = dtype.kind in "bui" or is_float(dtype)
        if (self.range and not is_real) or (self.finite and dtype.kind == "c"):
            failures.append(f"expected real numbers, but it holds {info.dtype}")
        elif self.range and info.min is not None and info.max is not None:
            # In the array's own type, so that a float32 0.1 is not above a limit of 0.1.
            with np.errstate(over="ignore"):
                low, high = np.array(self.range).astype(dtype).astype(float) if is_float(dtype) else self.range
            if not low <= info.min <= info.max <= high:
                wanted = notation.spell(self.range, ":")
                failures.append(f"expected range {wanted}, but its values span {info.min:.7g}:{info.max:.7g}")
        if (self.finite or self.range) and (info.nan or info.inf):
            failures.append(f"expected finite values, but it has {info.nan:,} NaN and {info.inf:,} infinite")
        return failures


def _matches(wanted: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(wanted) == len(shape) and all(want in (-1, length) for want, length in zip(wanted, shape, strict=True))
