"""`imgconv.convert`: images to files on disk."""

import os
from collections.abc import Callable, Iterable, Sized
from contextlib import closing
from typing import TYPE_CHECKING

from imgconv.api.load import as_recipe
from imgconv.codecs.losses import SENTENCES as DECODING
from imgconv.containers.output import Output
from imgconv.containers.staging import protect
from imgconv.core import choices, layouts, notation
from imgconv.core.errors import UsageError, counted, listed
from imgconv.core.losses import Losses
from imgconv.core.text import PathLike
from imgconv.core.threads import worker_count
from imgconv.pipeline.build_files import BuildFiles
from imgconv.pipeline.collector import Tolerance
from imgconv.pipeline.dataset import Dataset
from imgconv.pipeline.job import Job, Work, run
from imgconv.pipeline.report import Report
from imgconv.recipe import Recipe
from imgconv.sources.archives import ArchiveReader
from imgconv.sources.listing import as_paths, find_sources
from imgconv.transform.losses import SENTENCES as TRANSFORMING

if TYPE_CHECKING:
    from imgconv.fields.classes import Classes

_LARGEST_HELD_SAMPLE = 200


def convert(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    recipe: Recipe | None = None,
    *,
    labels: PathLike | None = None,
    on_error: str = "stop",
    jobs: int | None = None,
    files_from: PathLike | None = None,
    classes: "Classes" = None,
    onehot: bool = False,
    name_column: str | int | None = None,
    label_column: str | int | None = None,
    masks: PathLike | None = None,
    max_errors: int | str | None = None,
    sample: int | None = None,
    seed: int = 0,
    max_pixels: int = choices.MAX_PIXELS,
    memory: int = choices.MEMORY_MB,
    format: str | None = None,
    compress: bool = False,
    manifest: bool = True,
    fsync: bool = False,
    list_file: PathLike | None = None,
    depfile: PathLike | None = None,
    depends_on: Iterable[PathLike] = (),
    incremental: bool = False,
    dry_run: bool = False,
    shard_size: int | None = None,
    part: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> Report:
    """What `imgconv to-npy` does. The keywords are its flags.

    `depends_on` names the files that the recipe came from, for the depfile and so that they are never
    overwritten. `progress(more, total)` is called as input files are finished; `total` may be None.
    """
    for name, path in (("output", output), ("labels", labels), ("masks", masks), ("files_from", files_from)):
        if not isinstance(path, str | os.PathLike) and (path is not None or name == "output"):
            raise UsageError(f"{name} must be a path, not a {type(path).__name__}.")
    job = Job(
        as_recipe(recipe),
        Output.parse(output, format, compress=compress, manifest=manifest, fsync=fsync),
        Tolerance.parse(notation.word("--on-error", on_error, choices.ON_ERROR), max_errors),
        onehot,
        notation.integer("--max-pixels", max_pixels),
        worker_count(jobs),
        notation.integer("--memory", memory) << 20,
        incremental,
        dry_run,
    )
    kind, sharded = job.output.kind, shard_size is not None
    _refuse_if(
        (
            kind == "stdout" and (labels or masks),
            "stdout holds one array, so --labels and --masks need a file.",
        ),
        (kind == "stdout" and (depfile or incremental), "--depfile and --incremental need an output file."),
        (not labels and (onehot or classes is not None), "--onehot and --classes need --labels."),
        (not labels and (name_column, label_column) != (None, None), "the column flags need --labels FILE."),
        (
            onehot and kind == "folder",
            "a folder's labels go in its manifest, so --onehot needs a single file.",
        ),
        (
            labels and kind == "folder" and not manifest,
            "a folder's labels go in its manifest. Drop --no-manifest.",
        ),
        (list_file and kind != "folder", "--list is for a folder output, such as -o DIR/."),
        ((incremental or sharded) and not manifest, "--incremental and --shard-size need the manifest."),
        ((part or scheduler) and not sharded, "--part and --scheduler need --shard-size."),
        (sharded and kind not in ("npy", "npz", "safetensors"), "only .npy, .npz and .safetensors shard."),
        (
            sharded and not layouts.is_batched(job.recipe.layout),
            "--shard-size needs a layout with an N axis.",
        ),
    )
    paths = as_paths(inputs)
    count = None if sample is None else notation.integer("--sample", sample)
    # A sample of a compressed tar waits in memory for the archive's end. A large one takes a second pass instead.
    in_one_pass = not (sharded or incremental) and (count or 0) <= _LARGEST_HELD_SAMPLE
    dataset = Dataset(find_sources(paths, files_from, stream=in_one_pass), depends_on)
    if labels:
        dataset.add_labels(labels, classes, name_column, label_column)
    if masks:
        dataset.add_masks(masks)
    sources = dataset.sources(count, notation.integer("--seed", seed, least=-(2**53)), job.tolerance.skip)
    total = len(sources) if isinstance(sources, Sized) else None
    if total == 0:
        raise dataset.listing.nothing_found(paths)

    build = BuildFiles(job, os.fspath(output), dataset, depfile, list_file, sharded)
    at_risk = dataset.at_risk(build.likely_targets())
    protect(build.likely_targets(), at_risk)
    work = Work(sources, labels=dataset.labels if labels else None, protected=at_risk, also_stage=build.stage)
    work.progress = progress and (lambda more: progress(more, total))
    if shard_size is None:
        report, losses = _convert_whole(job, work)
    else:
        from imgconv.pipeline.sharding import convert_in_shards

        report, losses = convert_in_shards(job, work, shard_size, part, scheduler)
    build.refresh()

    report.ignored, report.losses = dict(dataset.listing.ignored), losses.counts
    report.notes += [*losses.sentences(DECODING | TRANSFORMING), *dataset.listing.ignored_note(), *build.notes]
    if labels:
        report.notes += dataset.labels().notes
        if empty := [name for name, found in (report.class_counts or {}).items() if not found]:
            report.notes.append(f"no image in {counted(len(empty), 'class', 'classes')}: {listed(empty)}")
    if count and total and total < count:
        report.notes.append(f"--sample {count} asks for more than the {counted(total, 'image')} there are")
    return report


def _refuse_if(*rules: tuple[object, str]) -> None:
    for broken, message in rules:
        if broken:
            raise UsageError(message)


def _convert_whole(job: Job, work: Work) -> tuple[Report, Losses]:
    with closing(ArchiveReader()) as reader:
        outcome = run(job, work, reader)
    manifest = outcome.manifest
    report = Report(
        output=job.output.path.as_posix(),
        count=len(manifest.names),
        shape=None if manifest.shape is None else tuple(manifest.shape),
        dtype=manifest.dtype,
        layout=job.recipe.layout,
        color=job.recipe.color,
        range=job.recipe.bounds,
        bytes=outcome.size_on_disk(job),
        converted=outcome.converted,
        reused=outcome.reused,
        up_to_date=outcome.up_to_date,
        skipped=manifest.skipped,
        classes=manifest.classes,
        class_counts=manifest.class_counts(),
        files=[path.as_posix() for path in outcome.files(job)],
        dry_run=job.dry_run,
    )
    return report, outcome.losses
