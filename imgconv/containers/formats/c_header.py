"""A C header: each array as `NAME_data[]`, with its shape as macros."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from imgconv.containers.base import Container, Packer, Rank
from imgconv.containers.manifest import Manifest
from imgconv.containers.storage import File
from imgconv.containers.streams import Stream
from imgconv.core.page import Array, is_float

_PER_LINE = 12
_AT_ONCE = _PER_LINE * 4096
_AXES = {"n": "COUNT", "c": "CHANNELS", "d": "DEPTH", "h": "HEIGHT", "w": "WIDTH"}
_SPECIAL = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY", str(-(2**63)): "INT64_MIN"}


def identifier(stem: str) -> str:
    """Letters, digits and underscores, starting with a letter. A suffix keeps it clear of keywords."""
    name = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")
    return name if name[:1].isalpha() else f"tensor_{name}".rstrip("_")


class HeaderPacker(Packer):
    def start(self) -> None:
        self.name, recipe = identifier(self.heading.stem), self.heading.recipe
        guard = f"IMGCONV_{self.name.upper()}_H_"
        self.file.write(f"/* Written by imgconv. */\n#ifndef {guard}\n#define {guard}\n\n".encode())
        self.file.write(b"#include <math.h>\n#include <stdint.h>\n")
        axes = [_AXES[axis] for axis in recipe.layout] if recipe and recipe.layout != "flat" else []
        self.file.write(_declaration(self.name, self.heading.main, axes).encode())

    def append(self, block: Array) -> None:
        for sample in block:  # each starts a line, wherever the blocks were cut
            values = sample.reshape(-1).view(np.uint16) if _as_bits(block.dtype) else sample.reshape(-1)
            for start in range(0, len(values), _AT_ONCE):
                self.file.write(_rows(values[start : start + _AT_ONCE]).encode())

    def finish(self, manifest: Manifest, others: Mapping[str, Stream]) -> None:
        self.file.write(b"};\n")
        for role, stream in others.items():
            self.file.write(_declaration(f"{self.name}_{role}", stream, []).encode())
            for block in stream.blocks:
                self.append(block)
            self.file.write(b"};\n")
        self.file.write(b"\n#endif\n")


class CHeader(Container):
    name = "h"
    suffixes = (".h",)
    rank = Rank.TEXT
    packer = HeaderPacker
    holds_many = True
    exact = False
    header_bytes = 128

    def recognises(self, file: File) -> bool:
        return False


def _as_bits(dtype: np.dtype[Any]) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def _declaration(name: str, stream: Stream, axes: list[str]) -> str:
    macro, dtype = name.upper(), stream.dtype
    lines = ["", f"#define {macro}_NDIM {len(stream.shape)}"]
    lines += [f"#define {macro}_DIM{axis} {length}" for axis, length in enumerate(stream.shape)]
    lines += [f"#define {macro}_{axis} {length}" for axis, length in zip(axes, stream.shape, strict=False)]
    lines.append(f"#define {macro}_LENGTH {math.prod(stream.shape)}")
    kind = {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(dtype.name, f"{dtype.name}_t")
    if _as_bits(dtype):
        kind = "uint16_t"
        lines.append(f"/* C has no portable {dtype.name}: these are its bits. */")
    lines.append(f"static const {kind} {name}_data[{macro}_LENGTH] = {{\n")
    return "\n".join(lines)


def _rows(values: Array) -> str:
    # An 8-bit image has few distinct values, so each is spelt once. Bits tell 0.0 from -0.0.
    distinct, places = np.unique(values.view(f"u{values.itemsize}"), return_inverse=True)
    suffix = {"float32": "f", "uint32": "u", "uint64": "u"}.get(values.dtype.name, "")
    numbers = distinct if values.dtype == bool else distinct.view(values.dtype)
    spelt = [_SPECIAL.get(text, text + suffix) for text in map(str, numbers)]
    words = [spelt[place] for place in places.tolist()]
    return "".join(f"  {', '.join(words[at : at + _PER_LINE])},\n" for at in range(0, len(words), _PER_LINE))
