"""The `.safetensors` format: a JSON header, then the arrays with no gaps."""

import json
from typing import IO, Any

from imgconv.containers.manifest import FORMAT_VERSION, Manifest
from imgconv.containers.streams import Stack, Stream
from imgconv.core.page import SAFETENSORS_DTYPES
from imgconv.recipe import Recipe


def write_safetensors(file: IO[bytes], stack: Stack, recipe: Recipe | None) -> Manifest:
    if not stack.has_others:
        _write(file, {stack.name: stack.counted()}, recipe, None)
        return stack.finish()[0]
    main = stack.counted(always=True)  # the header needs the shapes of the arrays that come after it
    manifest, others = stack.finish()
    _write(file, {stack.name: main, **others}, recipe, manifest.classes)
    return manifest


def _write(file: IO[bytes], arrays: dict[str, Stream], recipe: Recipe | None, classes: list[str] | None) -> None:
    metadata = {"format_version": FORMAT_VERSION, "recipe": recipe and recipe.to_json(), "classes": classes}
    header: dict[str, Any] = {"__metadata__": {k: json.dumps(v) for k, v in metadata.items() if v is not None}}
    # The widest type goes first, so that every array is aligned.
    ordered = sorted(arrays.items(), key=lambda entry: -entry[1].dtype.itemsize)
    start = 0
    for name, stream in ordered:
        end = start + (stream.count or 0) * stream.sample_bytes
        code = SAFETENSORS_DTYPES[stream.dtype.name]
        header[name] = {"dtype": code, "shape": stream.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, stream in ordered:
        stream.write(file)
