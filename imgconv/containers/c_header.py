"""A C header: each array as `NAME_data[]`, with its shape as macros."""

import math
import re
from typing import IO

import numpy as np

from imgconv.containers.manifest import Manifest
from imgconv.containers.streams import Stack, Stream
from imgconv.core.page import Array, is_float
from imgconv.recipe import Recipe

_PER_LINE = 12
_AT_ONCE = _PER_LINE * 4096
_AXES = {"n": "COUNT", "c": "CHANNELS", "d": "DEPTH", "h": "HEIGHT", "w": "WIDTH"}
_SPECIAL = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY", str(-(2**63)): "INT64_MIN"}


def identifier(stem: str) -> str:
    """Letters, digits and underscores, starting with a letter. A suffix keeps it clear of keywords."""
    name = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")
    return name if name[:1].isalpha() else f"tensor_{name}".rstrip("_")


def write_header(file: IO[bytes], stack: Stack, stem: str, recipe: Recipe | None) -> Manifest:
    name = identifier(stem)
    guard = f"IMGCONV_{name.upper()}_H_"
    file.write(f"/* Written by imgconv. */\n#ifndef {guard}\n#define {guard}\n\n".encode())
    file.write(b"#include <math.h>\n#include <stdint.h>\n")
    axes = [_AXES[axis] for axis in recipe.layout] if recipe and recipe.layout != "flat" else []
    _array(file, name, stack.counted(), axes)
    manifest, others = stack.finish()
    for role, stream in others.items():
        _array(file, f"{name}_{role}", stream, [])
    file.write(b"\n#endif\n")
    return manifest


def _array(file: IO[bytes], name: str, stream: Stream, axes: list[str]) -> None:
    macro, dtype = name.upper(), stream.dtype
    lines = ["", f"#define {macro}_NDIM {len(stream.shape)}"]
    lines += [f"#define {macro}_DIM{axis} {length}" for axis, length in enumerate(stream.shape)]
    lines += [f"#define {macro}_{axis} {length}" for axis, length in zip(axes, stream.shape, strict=False)]
    lines.append(f"#define {macro}_LENGTH {math.prod(stream.shape)}")
    as_bits = is_float(dtype) and dtype.itemsize == 2
    if as_bits:
        lines.append(f"/* C has no portable {dtype.name}: these are its bits. */")
    kind = (
        "uint16_t"
        if as_bits
        else {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(dtype.name, f"{dtype.name}_t")
    )
    lines.append(f"static const {kind} {name}_data[{macro}_LENGTH] = {{\n")
    file.write("\n".join(lines).encode())
    for block in stream.blocks:
        for sample in block.reshape(len(block), -1):  # each starts a line, wherever the blocks were cut
            values = sample.view(np.uint16) if as_bits else sample
            for start in range(0, len(values), _AT_ONCE):
                file.write(_rows(values[start : start + _AT_ONCE]).encode())
    file.write(b"};\n")


def _rows(values: Array) -> str:
    # An 8-bit image has few distinct values, so each is spelt once. Bits tell 0.0 from -0.0.
    distinct, places = np.unique(values.view(f"u{values.itemsize}"), return_inverse=True)
    suffix = {"float32": "f", "uint32": "u", "uint64": "u"}.get(values.dtype.name, "")
    numbers = distinct if values.dtype == bool else distinct.view(values.dtype)
    spelt = [_SPECIAL.get(text, text + suffix) for text in map(str, numbers)]
    words = [spelt[place] for place in places.tolist()]
    return "".join(f"  {', '.join(words[at : at + _PER_LINE])},\n" for at in range(0, len(words), _PER_LINE))
