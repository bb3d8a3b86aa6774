"""A conversion in shards, here or on a cluster, summed up as one report."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from imgconv.containers.manifest import Manifest
from imgconv.containers.scratch import sweep
from imgconv.containers.staging import Staging, protect
from imgconv.core import notation
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.losses import Losses
from imgconv.pipeline.collector import nothing_converted
from imgconv.pipeline.job import Job, Work
from imgconv.pipeline.report import Report
from imgconv.pipeline.shards import Plan, Summary, Writer, index_path, parse_part


def convert_in_shards(
    job: Job, work: Work, shard_size: int, part: str | tuple[int, int] | None, scheduler: str | None
) -> tuple[Report, Losses]:
    share = parse_part(part)
    plan = Plan(job, work, notation.integer("--shard-size", shard_size))
    protect(map(plan.path, range(plan.count)), work.protected)
    summaries: list[Summary] = []
    skipped: list[dict[str, str]] = []
    first = None
    with Staging(work.protected, job.output.fsync) as staging:
        if not job.dry_run:
            staging.temporary(job.output.folder)  # makes the folder, for workers to find
        for summary in _written(plan, work, share, None if job.dry_run else scheduler):
            summaries.append(summary)
            skipped += summary.skipped
            job.tolerance.check(skipped, len(plan.sources))
            if summary.count:
                first = first or summary
                _check_alike(first, summary)
        if first is None and share[1] == 1:
            raise nothing_converted(skipped)
        if not job.dry_run:
            if work.also_stage:
                work.also_stage(Manifest(job.recipe), staging)
            plan.stage_index(staging)
            staging.commit(plan.leftovers())
            sweep(job.output.folder)  # what a killed worker left

    summaries.sort(key=lambda summary: (len(summary.path.name), summary.path.name))
    losses, counts = Losses(), Counter[str]()
    for summary in summaries:
        losses.merge(summary.losses)
        counts.update(summary.class_counts)
    count, converted, reused, size = (
        sum(getattr(summary, key) for summary in summaries) for key in ("count", "converted", "reused", "size")
    )
    index, recipe = index_path(job.output).as_posix(), job.recipe
    shape, dtype = ((count, *first.shape), first.dtype) if first else (None, None)
    report = Report(index, count, shape, dtype, recipe.layout, recipe.color, recipe.bounds, size)
    report.converted, report.reused, report.dry_run = converted, reused, job.dry_run
    report.up_to_date = bool(summaries) and all(summary.up_to_date for summary in summaries)
    report.skipped = [entry for summary in summaries for entry in summary.skipped]
    if plan.labels:
        report.classes, report.class_counts = plan.labels.classes, dict(counts)
    if not job.dry_run:
        report.files = [
            *(plan.path(0).with_name(summary.path.name).as_posix() for summary in summaries),
            index,
        ]
    whose = f"part {share[0]} of {share[1]} has {len(summaries):,} of " if part else ""
    report.notes.append(f"{whose}{counted(plan.count, 'shard')} of up to {counted(plan.size, 'file')}")
    return report, losses


def _written(plan: Plan, work: Work, share: tuple[int, int], scheduler: str | None) -> Iterator[Summary]:
    if scheduler is None:
        with closing(Writer(work.progress)) as writer:
            yield from map(writer.write, plan.shards(share))
        return
    from imgconv.pipeline.cluster import write_on_cluster

    for summary in write_on_cluster(scheduler, plan.shards(share)):
        if work.progress:
            work.progress(summary.converted + summary.reused + len(summary.skipped))
        yield summary


def _check_alike(first: Summary, other: Summary) -> None:
    if (first.shape, first.dtype) != (other.shape, other.dtype):
        raise ImgconvError(
            f"{other.first} gives {other.dtype} {tuple(other.shape)}, but {first.first} gives "
            f"{first.dtype} {tuple(first.shape)}, so their shards do not join. Set --size, --color and --dtype."
        )
