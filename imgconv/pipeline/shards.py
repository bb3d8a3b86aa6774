"""A job in shards: each is a job of its own, written here or on a cluster, and an index joins them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from imgconv.containers.staging import Staging
from imgconv.core import notation
from imgconv.core.errors import UsageError, counted
from imgconv.pipeline.job import Job, Progress
from imgconv.pipeline.report import Outcome
from imgconv.pipeline.runner import Runner
from imgconv.pipeline.tolerance import nothing_converted

if TYPE_CHECKING:
    from imgconv.containers.shard_set import ShardSet


class Sharding(NamedTuple):
    size: int
    part: tuple[int, int] | None = None
    """Only the Kth of N shares of the shards is written."""
    scheduler: str | None = None

    @classmethod
    def parse(cls, size: int | None, part: str | tuple[int, int] | None, scheduler: str | None) -> "Sharding | None":
        if size is None:
            if part or scheduler:
                raise UsageError("--part and --scheduler need --shard-size.")
            return None
        return cls(notation.integer("--shard-size", size), None if part is None else _part(part), scheduler)

    def run(self, job: Job, staging: Staging, progress: Progress | None) -> Outcome:
        """Each shard appears as it is finished. Only the index is left in `staging`."""
        from imgconv.containers.shard_set import ShardSet

        settings, total, plan = job.settings, job.total or 0, job.plan()
        shards = ShardSet(job.output, -(-total // self.size))
        if not settings.dry_run:
            shards.prepare(staging)
        outcomes: dict[int, Outcome] = {}
        skipped: list[dict[str, str]] = []
        first = None
        for number, outcome in self._outcomes(list(self._jobs(job, shards, plan)), progress, settings.dry_run):
            outcomes[number] = outcome
            skipped += outcome.skipped
            settings.tolerance.check(skipped, total)
            if outcome.count:
                first = first or outcome
                first.check_joins(outcome)
        if first is None and not (self.part and self.part[1] > 1):
            raise nothing_converted(skipped)

        whole = Outcome.of_all([outcomes[number] for number in sorted(outcomes)])
        whose = f"part {self.part[0]} of {self.part[1]} has {len(outcomes):,} of " if self.part else ""
        where = f" in {job.split}" if job.split else ""
        whole.notes.append(f"{whose}{counted(shards.count, 'shard')} of up to {counted(self.size, 'file')}{where}")
        if not settings.dry_run:
            shards.stage_index(
                staging,
                plan=plan,
                recipe=settings.recipe,
                classes=whole.classes,
                box_classes=whole.box_classes,
                inputs=total,
                shard_size=self.size,
            )
            whole.files.append(shards.index.as_posix())
        return whole

    def _jobs(self, job: Job, shards: "ShardSet", plan: str) -> Iterator[Job]:
        assert isinstance(job.items, Sequence)
        settings = job.settings.tolerating_of(len(job.items))
        share, shares = self.part or (1, 1)
        for number in range(share - 1, shards.count, shares):
            items = job.items[number * self.size : (number + 1) * self.size]
            stamp = {"plan": plan, "index": number}
            yield replace(job, settings=settings, output=shards.shard(number), items=items, shard=stamp)

    def _outcomes(self, jobs: list[Job], progress: Progress | None, dry_run: bool) -> Iterator[tuple[int, Outcome]]:
        if self.scheduler is None or dry_run:
            with closing(Runner(jobs, progress)) as runner:
                yield from (write_shard(job, runner) for job in jobs)
            return
        from imgconv.pipeline.cluster import run_on_cluster

        for number, outcome in run_on_cluster(self.scheduler, _write_alone, iter(jobs)):
            if progress:
                progress(outcome.converted + outcome.reused + len(outcome.skipped))
            yield number, outcome


def write_shard(job: Job, runner: Runner) -> tuple[int, Outcome]:
    assert job.shard
    with Staging(fsync=job.output.fsync, sweeps=False) as staging:
        outcome = runner.run(job, staging)
        if not job.settings.dry_run:
            staging.commit()
    outcome.notes += staging.notes
    return job.shard["index"], outcome


def _write_alone(job: Job) -> tuple[int, Outcome]:
    with closing(Runner([job])) as runner:
        return write_shard(job, runner)


def _part(part: str | tuple[int, int]) -> tuple[int, int]:
    wanted = "K/N with K from 1 to N, such as 2/8"
    number, count = notation.integers(
        "--part", part.split("/") if isinstance(part, str) else part, wanted, (2,), least=0
    )
    if not 1 <= number <= count:
        raise notation.refuse("--part", part, wanted)
    return number, count
