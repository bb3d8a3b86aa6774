"""One output, from its sources to its files on disk."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgconv.containers import sinks
from imgconv.containers.manifest import Manifest, stable_hash
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.streams import Contents
from imgconv.core import layouts
from imgconv.core.choices import MAX_PIXELS, MEMORY_MB
from imgconv.core.losses import Losses
from imgconv.pipeline.collector import Collector, Progress, Tolerance
from imgconv.pipeline.converter import Converter
from imgconv.pipeline.digests import digests
from imgconv.pipeline.parallel import convert_in_order
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.source import Source

if TYPE_CHECKING:
    from imgconv.fields.labels import Labels

_NPY_HEADER = 128


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    output: Output
    tolerance: Tolerance = field(default_factory=Tolerance)
    onehot: bool = False
    max_pixels: int = MAX_PIXELS
    jobs: int = 1
    memory: int = MEMORY_MB << 20
    incremental: bool = False
    dry_run: bool = False

    def describe(self) -> list[Any]:
        """The options that decide the output's bytes."""
        output = self.output
        forms = [output.kind, output.format, output.compress]
        return [self.recipe.to_json(), *forms, self.onehot, self.max_pixels, self.tolerance.skip]


@dataclass
class Work:
    """What a job is run on."""

    sources: Iterable[Source]
    """A sequence, unless they come from a compressed tar as it is read."""
    labels: "Callable[[], Labels] | None" = None
    """Called once every source has been seen."""
    protected: Iterable[str | os.PathLike[str]] = ()
    """The inputs that an output's name could clash with."""
    shard: dict[str, Any] | None = None
    digests: list[str] | None = None
    progress: Progress | None = None
    also_stage: Callable[[Manifest, Staging], None] | None = None
    """Stages other files, to appear together with the output."""


@dataclass
class Outcome:
    manifest: Manifest
    losses: Losses = field(default_factory=Losses)
    converted: int = 0
    reused: int = 0
    """Input files whose samples were kept from an earlier run."""
    sample_bytes: int = 0
    up_to_date: bool = False

    def files(self, job: Job) -> list[Path]:
        output = job.output
        if job.dry_run or output.kind == "stdout":
            return []
        return [*output.arrays(self.manifest), *filter(None, [output.manifest_file if output.manifest else None])]

    def size_on_disk(self, job: Job) -> int:
        """The arrays' files. For a dry run it is exact for .npy and bare bytes, and an estimate otherwise."""
        output, manifest = job.output, self.manifest
        if files := self.files(job):
            return sum(path.stat().st_size for path in files if path != output.manifest_file)
        count = len(manifest.names)
        header = 0 if "raw" in (output.kind, output.format) else _NPY_HEADER
        if output.kind == "h":
            floats = manifest.dtype in ("float32", "float64")
            return math.prod(manifest.shape or ()) * (13 if floats else 5)  # characters for each number
        if output.kind == "folder":
            return self.sample_bytes + count * header
        label_bytes = 4 * len(manifest.classes or ()) if job.onehot else 8
        return self.sample_bytes + header + (0 if manifest.labels is None else _NPY_HEADER + count * label_bytes)


def run(job: Job, work: Work, reader: ArchiveReader) -> Outcome:
    with Staging(work.protected, job.output.fsync, sweeps=work.shard is None) as staging:
        if job.incremental and not job.dry_run:
            outcome = _run_incrementally(job, work, reader, staging)
        else:
            converter = Converter(job.recipe, job.max_pixels, headers_only=job.dry_run)
            outcome, _ = _convert(job, work, work.sources, converter, reader, staging)
        if not job.dry_run:
            if work.also_stage:
                work.also_stage(outcome.manifest, staging)
            if outcome.up_to_date:
                staging.commit()
            else:
                sinks.commit(job.output, outcome.manifest, staging)
    return outcome


def _convert(
    job: Job,
    work: Work,
    sources: Iterable[Source],
    converter: Converter,
    reader: ArchiveReader,
    staging: Staging,
) -> tuple[Outcome, Collector]:
    total = len(sources) if isinstance(sources, Sequence) else None
    collector = Collector(job.recipe, job.output.kind != "folder", job.tolerance, total)
    collector.losses_by_source = {} if job.incremental else None

    def finish() -> Manifest:
        manifest = collector.manifest()
        manifest.shard = work.shard
        if work.labels:
            labels = work.labels()
            manifest.labels, manifest.classes = (
                [labels.by_name[name] for name in manifest.names],
                labels.classes,
            )
        return manifest

    chunks = convert_in_order(converter, map(reader.fetch, sources), total, job.jobs, job.memory)
    with closing(chunks):
        batches = collector.batches(chunks, work.progress, may_be_empty=work.shard is not None)
        if job.dry_run:
            for _ in batches:
                pass
            manifest = finish()
        else:
            count = total if converter.one_sample_each and not job.tolerance.skip else None
            batched = layouts.is_batched(job.recipe.layout)
            contents = Contents(batches, count, finish, batched, bool(work.labels), job.onehot, expected=total or 0)
            manifest = sinks.stage(job.output, contents, job.recipe, staging)
    converted = collector.seen - len(collector.skipped)
    return Outcome(manifest, collector.losses, converted, sample_bytes=collector.bytes), collector


def _run_incrementally(job: Job, work: Work, reader: ArchiveReader, staging: Staging) -> Outcome:
    from imgconv.pipeline import incremental

    sources = list(work.sources)
    with closing(ArchiveReader()) as hasher:
        found = work.digests or digests(sources, hasher, job.jobs)
    key = stable_hash(job.recipe.to_json(), job.output.format, job.max_pixels, incremental.decoder_versions())
    names = [source.name for source in sources]
    plan = stable_hash(job.describe(), names, found, work.shard, *labels_of(work, names))
    previous = incremental.Previous.find(job.output, key)
    if previous and previous.plan == plan:
        job.tolerance.check(previous.manifest.skipped, len(sources))
        kept = len(sources) - len(previous.manifest.skipped)
        return Outcome(previous.manifest, previous.losses(), reused=kept, up_to_date=True)
    sources = previous.mark(sources, found) if previous else sources
    reused = sum(source.rows is not None for source in sources)
    converter = Converter(job.recipe, job.max_pixels, previous.samples if previous and reused else None)
    outcome, collector = _convert(job, work, sources, converter, reader, staging)
    if previous:
        previous.close()
    incremental.stage_cache(staging, job.output, key, plan, found, collector, outcome.manifest)
    outcome.converted, outcome.reused = outcome.converted - reused, reused
    return outcome


def labels_of(work: Work, names: list[str]) -> list[Any]:
    """The labels and classes of these names, for a hash."""
    if work.labels is None:
        return []
    labels = work.labels()
    return [[labels.by_name.get(name) for name in names], labels.classes]
