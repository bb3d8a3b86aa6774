"""An output in shards, as it is written: the shards' names, their index, and what an earlier run left over."""

import json
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from imgconv.containers import ownership
from imgconv.containers.cache import is_cache
from imgconv.containers.locks import folder_lock
from imgconv.containers.manifest import FORMAT_VERSION, read_json
from imgconv.containers.output import Output
from imgconv.containers.scratch import sweep
from imgconv.containers.staging import Staging
from imgconv.containers.uploads import marker_of
from imgconv.core.errors import ImgconvError
from imgconv.core.remote import Location
from imgconv.recipe import Recipe


@dataclass(frozen=True)
class ShardSet:
    output: Output
    count: int

    @property
    def index(self) -> Location:
        return self.output.index_file

    def shard(self, number: int) -> Output:
        path = self.output.path
        return replace(self.output, path=path.with_name(f"{path.stem}-{number:05d}{path.suffix}"))

    def prepare(self, staging: Staging) -> None:
        """Before any shard is written: make the folder, and refuse to replace files that are not shards."""
        shards = [self.shard(number) for number in range(self.count)]
        staging.keep(path for shard in shards for path in (shard.path, shard.manifest_file) if path)
        staging.protect(shard.path for shard in shards)
        staging.temporary(self.output.folder)
        self._check_index()
        indexed = self._indexed()
        for number in self._numbers_in_use():
            shard = self.shard(number)
            if number < self.count and shard.path.name not in indexed and not self._is_shard(shard):
                raise ownership.not_ours(shard.path)

    def stage_index(
        self,
        staging: Staging,
        *,
        plan: str,
        recipe: Recipe,
        classes: list[str] | None,
        inputs: int,
        shard_size: int,
        box_classes: list[str] | None = None,
    ) -> None:
        document = {
            "format_version": FORMAT_VERSION,
            "plan": plan,
            "recipe": recipe.to_json(),
            "classes": classes,
            "box_classes": box_classes,
            "inputs": inputs,
            "shard_size": shard_size,
            "shards": [self.shard(number).path.name for number in range(self.count)],
        }
        lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in document.items())
        with staging.create(self.index, last=True) as file:
            file.write(f"{{\n{lines}\n}}\n".encode())
        staging.claim(self._leftovers, marker_of(self.index))
        if isinstance(self.output.folder, Path):
            sweep(self.output.folder)  # what a killed worker left

    def _check_index(self) -> None:
        ownership.check_document(self.index, ("format_version", "plan"))

    def _indexed(self) -> set[str]:
        """The shards that the previous index names."""
        with suppress(ImgconvError, KeyError, TypeError):
            return set(read_json(self.index)["shards"])
        return set()

    def _numbers_in_use(self) -> list[int]:
        path, folder = self.output.path, self.output.folder
        pattern = re.compile(rf"{re.escape(path.stem)}-([0-9]{{5}}|[1-9][0-9]{{5,}}){re.escape(path.suffix)}")
        names = (entry.name for entry in folder.iterdir()) if folder.is_dir() else ()
        return sorted(int(found[1]) for name in names if (found := pattern.fullmatch(name)))

    def _is_shard(self, shard: Output) -> bool:
        """A shard's manifest is renamed just after it, so a run beside this one is given the time to do that."""
        with folder_lock(shard.folder) if isinstance(shard.folder, Path) else nullcontext():
            manifest = ownership.previous_manifest(shard)
        return bool(manifest and manifest.shard) or shard.is_incomplete()

    def _leftovers(self) -> Iterator[Location]:
        """The files of shards that an earlier, longer run wrote past the end of this one."""
        self._check_index()
        for shard in (self.shard(number) for number in self._numbers_in_use() if number >= self.count):
            manifest = ownership.previous_manifest(shard) if shard.manifest_file else shard.current()
            if manifest and manifest.shard:
                yield from [*ownership.owned(shard, manifest), shard.manifest_file or shard.path]
                if is_cache(shard.cache_file):
                    yield shard.cache_file
