"""An output in shards: the plan, writing each shard once, and the index."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imgconv.containers.manifest import FORMAT_VERSION, INDEX_SUFFIX, current_manifest, read_manifest, stable_hash
from imgconv.containers.output import Output
from imgconv.containers.sinks import owned
from imgconv.containers.staging import Staging
from imgconv.core import notation
from imgconv.core.errors import ImgconvError
from imgconv.core.losses import Losses
from imgconv.fields.labels import Labels
from imgconv.pipeline import incremental
from imgconv.pipeline.collector import Progress, Tolerance
from imgconv.pipeline.digests import digests
from imgconv.pipeline.job import Job, Outcome, Work, labels_of, run
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.source import Source


@dataclass
class Shard:
    """All that a worker on another machine needs."""

    job: Job
    sources: list[Source]
    labels: Labels | None
    stamp: dict[str, Any]


@dataclass
class Summary:
    """What a run needs to know of a finished shard: counts, not its names."""

    path: Path
    count: int
    shape: list[int]
    dtype: str | None
    first: str | None
    converted: int
    reused: int
    up_to_date: bool
    size: int
    skipped: list[dict[str, str]] = field(default_factory=list)
    class_counts: dict[str, int] | None = None
    losses: Losses = field(default_factory=Losses)


def parse_part(part: str | tuple[int, int] | None) -> tuple[int, int]:
    wanted = "K/N with K from 1 to N, such as 2/8"
    given = part.split("/") if isinstance(part, str) else part
    number, count = (1, 1) if part is None else notation.integers("--part", given, wanted, (2,), least=0)
    if not 1 <= number <= count:
        raise notation.refuse("--part", part, wanted)
    return number, count


def index_path(output: Output) -> Path:
    return output.path.with_name(output.path.stem + INDEX_SUFFIX)


class Plan:
    def __init__(self, job: Job, work: Work, size: int) -> None:
        assert isinstance(work.sources, Sequence)
        self.job, self.sources, self.size = job, work.sources, size
        self.labels = work.labels() if work.labels else None
        self.count = -(-len(self.sources) // size)
        # Content is left out, so that a part need read only its own files. Each shard records its own.
        hashes = []
        for number in range(self.count):
            names = [source.name for source in self._slice(number)]
            hashes.append(stable_hash(names, labels_of(work, names)[:1]))
        masked = any(source.mask for source in self.sources)
        self.hash = stable_hash(job.describe(), size, masked, self.labels and self.labels.classes, hashes)

    def _slice(self, number: int) -> Sequence[Source]:
        return self.sources[number * self.size : (number + 1) * self.size]

    def path(self, number: int) -> Path:
        path = self.job.output.path
        return path.with_name(f"{path.stem}-{number:05d}{path.suffix}")

    def shards(self, part: tuple[int, int]) -> Iterator[Shard]:
        # --max-errors counts over the whole run, so one shard is held only to that whole number.
        allowed = self.job.tolerance.allowed(len(self.sources))
        tolerance = Tolerance(self.job.tolerance.skip, allowed)
        for number in range(part[0] - 1, self.count, part[1]):
            sources = list(self._slice(number))
            labels = self.labels
            if labels:
                own = {s.name: labels.by_name[s.name] for s in sources if s.name in labels.by_name}
                labels = Labels(own, labels.classes, [])
            job = replace(self.job, output=replace(self.job.output, path=self.path(number)), tolerance=tolerance)
            yield Shard(job, sources, labels, {"plan": self.hash, "index": number})

    def stage_index(self, staging: Staging) -> None:
        document = {
            "format_version": FORMAT_VERSION,
            "plan": self.hash,
            "recipe": self.job.recipe.to_json(),
            "classes": self.labels and self.labels.classes,
            "inputs": len(self.sources),
            "shard_size": self.size,
            "shards": [self.path(number).name for number in range(self.count)],
        }
        lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in document.items())
        with staging.create(index_path(self.job.output)) as file:
            file.write(f"{{\n{lines}\n}}\n".encode())

    def leftovers(self) -> Iterator[Path]:
        """The files of shards that an earlier, longer run wrote past the end of this one."""
        output = self.job.output
        pattern = re.compile(rf"{re.escape(output.path.stem)}-([0-9]{{5,}}){re.escape(output.path.suffix)}")
        for name in os.listdir(output.folder):
            if (found := pattern.fullmatch(name)) and int(found[1]) >= self.count:
                old = replace(output, path=output.folder / name)
                with suppress(ImgconvError, OSError):
                    manifest = current_manifest(old.path) if old.kind == "npz" else read_manifest(old.path)
                    if manifest and manifest.shard:
                        yield from [*owned(manifest, old), old.manifest_file or old.path]
                        yield incremental.cache_path(old)


class Writer:
    """Writes shards in turn. Its two readers each go through a compressed tar once, front to back."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress
        self.hasher, self.reader = ArchiveReader(), ArchiveReader()

    def close(self) -> None:
        self.hasher.close()
        self.reader.close()

    def write(self, shard: Shard) -> Summary:
        job, labels, path = shard.job, shard.labels, shard.job.output.path
        found = [] if job.dry_run else digests(shard.sources, self.hasher, job.jobs)
        stamp = shard.stamp | {"inputs": stable_hash(found)}
        finished = None if job.dry_run or job.incremental else current_manifest(path)
        if finished and finished.shard == stamp:
            outcome = Outcome(finished, reused=len(shard.sources) - len(finished.skipped), up_to_date=True)
        else:
            work = Work(shard.sources, shard=stamp, digests=found, progress=self.progress)
            work.labels = (lambda: labels) if labels else None
            outcome = run(job, work, self.reader)
        manifest = outcome.manifest
        if self.progress and outcome.up_to_date:
            self.progress(len(shard.sources))
        return Summary(
            path=path,
            count=len(manifest.names),
            shape=(manifest.shape or [0])[1:],
            dtype=manifest.dtype,
            first=manifest.names[0] if manifest.names else None,
            converted=outcome.converted,
            reused=outcome.reused,
            up_to_date=outcome.up_to_date,
            size=outcome.size_on_disk(job),
            skipped=manifest.skipped,
            class_counts=manifest.class_counts(),
            losses=outcome.losses,
        )


def write_shard(shard: Shard) -> Summary:
    with closing(Writer()) as writer:
        return writer.write(shard)
