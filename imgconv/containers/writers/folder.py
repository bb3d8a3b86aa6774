"""A file for each sample and array. The files get their names last, when it is known which would collide."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from imgconv.containers.base import Heading
from imgconv.containers.manifest import Manifest, fingerprint
from imgconv.containers.manifest_keys import has_files
from imgconv.containers.names import output_names
from imgconv.containers.streams import Stream
from imgconv.containers.writers.base import Writer
from imgconv.core import layouts
from imgconv.core.page import Array


class FolderWriter(Writer):
    def start(self) -> None:
        super().start()
        self.staged: dict[str, list[Path]] = defaultdict(list)
        self.ragged: dict[str, list[Array]] = defaultdict(list)

    def add(self, name: str, block: Array) -> None:
        recipe = self.forecast.recipe
        if self.arrays[name]["index"]:
            self.ragged[name].append(block.copy())
        elif has_files(name, self.arrays[name]):
            if name == self.main and name not in self.staged and recipe and recipe.size:
                self.staging.require(self.output.path, self.forecast.expected * block[:1].nbytes)
            has_n = self.forecast.batched and not (recipe and recipe.layout == layouts.ROWS)
            self.staged[name] += [self._stage(sample[None] if has_n else sample) for sample in block]

    def end(self, manifest: Manifest) -> int:
        for name in self.ragged:
            if self.arrays[name]["index"] != name:
                self.staged[name] = [self._stage(rows) for rows in self._by_sample(name, len(manifest.names))]
        arrays = manifest.arrays_in_folder()
        roles = ["" if name == self.main else f".{name}" for name in arrays]
        names = output_names(
            [name for name in manifest.names for _ in roles],
            [tag + role for tag in _tags(manifest) for role in roles],
            self.output.container.suffixes[0],
        )
        samples = zip(*(self.staged[name] for name in arrays), strict=True)
        staged = dict(zip(names, (path for paths in samples for path in paths), strict=True))
        for name, path in staged.items():
            self.staging.place(path, self.output.path / name)
            manifest.files[name] = fingerprint(path)
        manifest.paths = names[:: len(roles)]
        self.publish(manifest, staged)
        return self.output.size(manifest)

    def _stage(self, array: Array) -> Path:
        path, packer = self.staging.temporary(self.output.path), self.output.container.packer
        assert packer is not None
        with open(path, "wb") as file:
            packer(file, Heading(self.main, Stream.of(array))).append(array)
        return path

    def _by_sample(self, name: str, count: int) -> Iterator[Array]:
        rows, index = np.concatenate(self.ragged[name]), np.concatenate(self.ragged[self.arrays[name]["index"] or name])
        for start, stop in pairwise(np.searchsorted(index, np.arange(count + 1))):
            yield rows[start:stop]


def _tags(manifest: Manifest) -> list[str]:
    """What tells apart the samples of one image: `_p2` for a page, `_x512_y0` for a patch."""
    tags = [f"_p{page}" for page in manifest.pages] if manifest.pages else [""] * len(manifest.names)
    if manifest.patches:
        tags = [f"{tag}_x{x}_y{y}" for tag, (x, y, _, _) in zip(tags, manifest.patches, strict=True)]
    return tags
