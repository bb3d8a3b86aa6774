"""Runs a job: items go to workers, and their batches to the record and the writer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from itertools import tee
from typing import TYPE_CHECKING

from imgconv.containers.manifest import Manifest, stable_hash
from imgconv.containers.staging import Staging
from imgconv.containers.writers import open_writer
from imgconv.core import layouts
from imgconv.core.losses import Losses
from imgconv.pipeline.chunks import Sampler, Worker
from imgconv.pipeline.decoding import Decoder
from imgconv.pipeline.digests import Digester, content_of, decoder_versions
from imgconv.pipeline.dry_run import HeaderReader
from imgconv.pipeline.job import Job, Progress
from imgconv.pipeline.parallel import convert_in_order
from imgconv.pipeline.patches import ROW_BYTES
from imgconv.pipeline.record import Record
from imgconv.pipeline.report import Outcome
from imgconv.pipeline.samples import Item
from imgconv.pipeline.tolerance import nothing_converted
from imgconv.sources.fetcher import Fetcher
from imgconv.transform.patch_rows import companions

if TYPE_CHECKING:
    from imgconv.pipeline.incremental import Previous


class Runner:
    """Runs some jobs in turn. Between them they read an archive once to hash it, and once to decode it."""

    def __init__(self, jobs: Sequence[Job], progress: Progress | None = None) -> None:
        self._jobs, self.progress = jobs, progress or (lambda more: None)
        self._fetchers = ExitStack()

    def close(self) -> None:
        self._fetchers.close()

    def _fetcher(self) -> Fetcher:
        planned = (item for job in self._jobs if job.total for item in job.items if not item.problem)
        return self._fetchers.enter_context(Fetcher(file for item in planned for file in item.files))

    @cached_property
    def _for_hashing(self) -> Fetcher:
        return self._fetcher()

    @cached_property
    def _for_decoding(self) -> Fetcher:
        return self._fetcher()

    def run(self, job: Job, staging: Staging) -> Outcome:
        """Stage the job's output, unless an earlier run left it up to date."""
        settings = job.settings
        previous = finished = None
        if settings.incremental and not settings.dry_run:
            from imgconv.pipeline.incremental import Previous

            previous = Previous.find(job.output, _cache_key(job))
        elif job.shard and not settings.dry_run:
            finished = job.output.current()
            finished = finished if finished and job.shard.items() <= (finished.shard or {}).items() else None
        if not (previous or finished):
            return self._convert(job, staging)

        assert isinstance(job.items, Sequence)
        digests = Digester(job.fields).digests(
            _fetched(job.items, self._for_hashing), job.items[0].source, settings.jobs
        )
        if finished and finished.shard == _stamp(job, digests):
            return self._kept(job, staging, finished, digests, Losses())
        if previous is None:
            return self._convert(job, staging)
        with closing(previous.stored):  # Windows cannot replace a file that is open
            if previous.plan == stable_hash(job.plan(), digests):
                return self._kept(job, staging, previous.manifest, digests, previous.losses)
            return self._convert(replace(job, items=previous.marked(job.items, digests)), staging, previous, digests)

    def _kept(self, job: Job, staging: Staging, manifest: Manifest, digests: list[str], losses: Losses) -> Outcome:
        job.settings.tolerance.check(manifest.skipped, job.total)
        staging.keep(job.output.files(manifest))
        self.progress(len(digests))
        outcome = _outcome(job, manifest, digests, job.output.size(manifest))
        return replace(outcome, reused=len(digests) - len(manifest.skipped), up_to_date=True, losses=losses)

    def _convert(
        self, job: Job, staging: Staging, previous: "Previous | None" = None, earlier: Sequence[str] = ()
    ) -> Outcome:
        """`earlier` has each item's digest from before, which stands for those that are copied from `previous`."""
        settings, recipe = job.settings, job.settings.recipe
        reused = sum(item.rows is not None for item in job.items) if previous else 0
        worker = _worker(job, previous if reused else None)
        record = Record(recipe, not job.output.is_folder, settings.tolerance, job.total)
        is_exact = worker.one_sample_each and not settings.tolerance.skip
        others = [*(name for field in job.fields for name in field.arrays), *companions(recipe.patchify, [])]
        items = _fetched(job.items, self._for_decoding)
        made: list[str] = []
        with (
            closing(convert_in_order(worker, items, job.total, settings.jobs, settings.memory)) as chunks,
            open_writer(
                job.output,
                staging,
                recipe=recipe,
                count=job.total if is_exact else None,
                expected=job.total or 0,
                others=tuple(others),
                batched=layouts.is_batched(recipe.layout),
                dry_run=settings.dry_run,
            ) as writer,
        ):
            for done, chunk in chunks:
                for batch in record.add(done, chunk):
                    made = list(batch.arrays)
                    for name, block in batch.arrays.items():
                        writer.append(name, block)
                self.progress(len(done))
            settings.tolerance.check(record.skipped, record.seen)
            if not (record.names or job.shard):
                raise nothing_converted(record.skipped)

            digests = [record.digests.get(item) or earlier[item] for item in range(record.seen) if worker.digester]
            manifest = replace(record.manifest(), split=job.split, shard=job.shard and _stamp(job, digests))
            for place, field in enumerate(job.fields):
                annotations = [own[place] for own in record.annotations]
                for rows in field.finish(annotations, record.origins, manifest, record.losses):
                    if record.names:
                        writer.append(rows.name, rows.block, index=rows.samples)
            for name, block in companions(recipe.patchify, (origin.image for origin in record.origins)).items():
                if record.names:
                    writer.append(name, block)
            size = writer.finish(manifest)
        if settings.incremental and not settings.dry_run:
            from imgconv.pipeline.incremental import remember

            remember(staging, job, _cache_key(job), manifest, record, digests, made)
        outcome = _outcome(job, manifest, digests, size)
        converted = record.seen - len(record.skipped) - reused
        return replace(outcome, converted=converted, reused=reused, losses=record.losses)


def _worker(job: Job, previous: "Previous | None") -> Worker:
    settings = job.settings
    jobs = max(1, min(settings.jobs, settings.memory // (3 * ROW_BYTES)))
    decoder = Decoder(settings.recipe, settings.max_pixels, job.fields, jobs)
    sampler: Sampler = HeaderReader(decoder) if settings.dry_run else decoder
    if previous:
        sampler = previous.reuser(decoder)
    hashes = (settings.incremental or job.shard or job.split) and not settings.dry_run
    streams = bool(settings.recipe.patch) and not settings.tolerance.skip
    return Worker(
        sampler, Digester(job.fields) if hashes else None, streams or settings.dry_run, decoder.one_sample_each
    )


def _fetched(items: Iterable[Item], fetcher: Fetcher) -> Iterator[Item]:
    """With their bytes at hand, where a worker cannot get those itself."""
    ahead, behind = tee(items)
    files = fetcher.attach(file for item in ahead if not (item.rows or item.problem) for file in item.files)
    for item in behind:
        yield item if item.rows or item.problem else item.holding(files)


def _cache_key(job: Job) -> str:
    """What must be equal for samples to be copied from one output to the next."""
    followers = [(field.arrays, field.describe()) for field in job.fields if field.follows]
    return stable_hash(job.settings.recipe.to_json(), job.settings.max_pixels, followers, decoder_versions())


def _stamp(job: Job, digests: Sequence[str]) -> dict[str, object]:
    return {**(job.shard or {}), "inputs": stable_hash(digests, decoder_versions())}


def _outcome(job: Job, manifest: Manifest, digests: Sequence[str], size: int) -> Outcome:
    outcome = Outcome(len(manifest.names), None if manifest.shape is None else tuple(manifest.shape), manifest.dtype)
    outcome.first = manifest.names[0] if manifest.names else None
    outcome.bytes, outcome.skipped = size, manifest.skipped
    outcome.classes, outcome.box_classes = manifest.classes, manifest.box_classes
    outcome.class_counts = manifest.class_counts()
    if not (job.settings.dry_run or job.output.is_stdout):
        outcome.files = [path.as_posix() for path in job.output.files(manifest)]
        outcome.samples = [(job.output.path / name).as_posix() for name in manifest.paths or ()]
    if job.split and digests:
        skipped = {entry["name"] for entry in manifest.skipped}
        named = ((content_of(digest), item.source.name) for digest, item in zip(digests, job.items, strict=True))
        outcome.contents = {content: name for content, name in named if content and name not in skipped}
    return outcome
