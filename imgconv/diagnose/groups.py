"""A key that names a group of arrays, as `state_dict` does in a checkpoint."""

import os
from dataclasses import replace
from typing import Any

from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError
from imgconv.view.reading import Reading, is_path


def arrays_of(source: Any, reading: Reading) -> list[Tensor]:
    """Every array in a file, or those that the key names. A group's go by their names within it."""
    try:
        return reading.arrays(source)
    except ImgconvError:
        if not (reading.key and is_path(source) and os.path.isfile(source)):
            raise
        prefix = reading.key.rstrip("/") + "/"
        members = [array for array in replace(reading, key=None).arrays(source) if array.name.startswith(prefix)]
        if not members:
            raise
    return [replace(array, name=array.name.removeprefix(prefix)) for array in members]
