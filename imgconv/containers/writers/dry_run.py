"""Adding up what an output would take, without writing it."""

from collections import Counter

from imgconv.containers.manifest import Manifest
from imgconv.containers.table import NPY
from imgconv.containers.writers.base import Writer
from imgconv.core.page import Array

_CHARACTERS = {"float32": 13, "float64": 13}  # for each number in a file of text
_OTHER_CHARACTERS = 5


class DryRunWriter(Writer):
    """Its size is exact for `.npy` and bare bytes, and an estimate otherwise."""

    def start(self) -> None:
        self.sizes = Counter[str]()

    def add(self, name: str, block: Array) -> None:
        each = block.itemsize if self.output.container.exact else _CHARACTERS.get(block.dtype.name, _OTHER_CHARACTERS)
        self.sizes[name] += block.size * each

    def end(self, manifest: Manifest) -> int:
        container = self.output.container
        if self.output.is_folder:
            headers = len(manifest.names) * container.header_bytes
            return sum(self.sizes[name] + headers for name in manifest.arrays_in_folder())
        holder = container if container.holds_many else NPY
        return self.sizes.total() + container.header_bytes + (len(self.arrays) - 1) * holder.header_bytes
