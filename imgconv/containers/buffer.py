"""What the reading flags say about bytes that have no header."""

from dataclasses import dataclass, replace
from typing import Any, Self

from imgconv.core import choices, notation
from imgconv.core.errors import UsageError
from imgconv.recipe import Recipe

BUFFER_FLAGS = ("shape", "layout", "dtype", "offset", "row_stride", "byte_order", "pixel_format", "frame")


@dataclass(frozen=True)
class Buffer:
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    offset: int = 0
    row_stride: int | None = None
    byte_order: str | None = None
    """None is little-endian, unless the type is guessed."""
    layout: str | None = None
    pixel_format: str | None = None
    frame: tuple[int, int] | None = None
    """A camera frame's width and height."""
    lent_shape: tuple[int, ...] | None = None
    lent_dtype: str | None = None
    """From a recipe or another tensor. Unlike the flags, these never make a file with a header count as bare."""
    guesses: bool = False
    """Whether bytes of unknown shape open by a confident guess, with a note. Only viewing sets it."""

    @classmethod
    def parse(cls, recipe: Recipe | None = None, **flags: Any) -> Self:
        """From the BUFFER_FLAGS among these keywords, as text or Python values. None means not given."""

        def parsed(name: str, parse: Any, *arguments: Any) -> Any:
            value = flags.get(name)
            return None if value is None else parse(f"--{name.replace('_', '-')}", value, *arguments)

        buffer = cls(
            shape=parsed("shape", notation.shape),
            dtype=parsed("dtype", notation.word, choices.STORED_DTYPES),
            offset=parsed("offset", notation.integer, 0) or 0,
            row_stride=parsed("row_stride", notation.integer),
            byte_order=parsed("byte_order", notation.word, choices.BYTE_ORDERS),
            layout=parsed("layout", notation.word, choices.LAYOUT_WORDS),
            pixel_format=parsed("pixel_format", notation.word, choices.PIXEL_FORMATS),
            frame=parsed("frame", notation.size),
            lent_shape=(-1,) if recipe and recipe.size else None,
            lent_dtype=recipe.dtype if recipe and recipe.dtype != "native" else None,
        )
        if (buffer.pixel_format is None) != (buffer.frame is None):
            raise UsageError("--pixel-format and --frame go together, as in --pixel-format nv12 --frame 640x480.")
        return buffer

    def lent(self, shape: tuple[int, ...], dtype: str) -> Self:
        """With another tensor's shape and type, for whatever the flags and the recipe left open."""
        return replace(self, lent_shape=self.lent_shape or shape, lent_dtype=self.lent_dtype or dtype)
