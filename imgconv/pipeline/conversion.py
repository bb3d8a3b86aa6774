"""A whole run of `to-npy`: each part's job, then everything made to appear at once, then the report."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from imgconv.codecs.images import is_image_file
from imgconv.codecs.losses import SENTENCES as DECODING
from imgconv.codecs.suffixes import without_suffix
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging, protect
from imgconv.core import layouts
from imgconv.core.errors import UsageError, counted, listed
from imgconv.core.remote import is_url
from imgconv.core.text import PathLike
from imgconv.pipeline import leaks
from imgconv.pipeline.build_files import BuildFiles, targets_of
from imgconv.pipeline.job import Job, Progress, Settings
from imgconv.pipeline.plan import SPLIT, Plan, Request
from imgconv.pipeline.report import Outcome, Report
from imgconv.pipeline.runner import Runner
from imgconv.pipeline.shards import Sharding
from imgconv.sources.listing import NeedsListing
from imgconv.transform.losses import SENTENCES as TRANSFORMING


@dataclass
class Conversion:
    settings: Settings
    output: PathLike
    """As it was given, perhaps with a place for a part's name."""
    parse_output: Callable[[PathLike], Output]
    sharding: Sharding | None
    build: BuildFiles
    depends_on: Sequence[str]

    def run(self, request: Request, progress: Callable[[int, int | None], None] | None) -> Report:
        self._check(request)
        try:
            return self._run(Plan(request), progress)
        except NeedsListing:  # a compressed tar has turned out to replace one of its own members
            return self._run(Plan(replace(request, options=replace(request.options, stream=False))), progress)

    def _check(self, request: Request) -> None:
        asked, output = request.field_flags, self.parse_output(self.output)
        output.require(
            companions=any(value is not None and value is not False for value in asked.values())
            or bool(self.settings.recipe.patchify),
            labels=any(asked[name] is not None for name in ("labels", "label_column")),
            onehot=asked["onehot"],
            list_file=bool(self.build.list_file),
            depfile=bool(self.build.depfile),
            incremental=self.settings.incremental,
            shards=bool(self.sharding),
        )
        if self.sharding and not layouts.is_batched(self.settings.recipe.layout):
            raise UsageError("--shard-size needs a layout with an N axis.")

    def _run(self, plan: Plan, progress: Callable[[int, int | None], None] | None) -> Report:
        settings, build = self.settings, self.build
        parts = plan.parts(settings.tolerance.skip)
        jobs = [Job(settings, self.parse_output(self._named(name)), parts[name], plan.fields, name) for name in parts]
        total = sum(job.total or 0 for job in jobs) or None
        if total:
            jobs = [replace(job, settings=settings.tolerating_of(total)) for job in jobs]
        build.check_names([job.output for job in jobs])
        build.targets = [targets_of(os.fspath(self._named(job.split)), job.output, bool(self.sharding)) for job in jobs]
        at_risk = self._at_risk(plan, jobs)
        with Staging(at_risk, jobs[0].output.fsync) as staging:
            outcomes = self._outcomes(jobs, staging, progress and (lambda more: progress(more, total)))
            whole = Outcome.of_all(outcomes)
            settings.tolerance.check(whole.skipped, total or whole.converted + len(whole.skipped))
            if not settings.dry_run:
                build.stage(staging, whole, self._files(plan), _folders(plan), bool(build.depfile) and plan.reads_urls)
                staging.commit()
        if (build.depfile or settings.incremental) and not settings.dry_run:
            build.refresh()
        whole.notes += staging.notes
        return self._report(plan, dict(zip(parts, outcomes, strict=True)), whole)

    def _outcomes(self, jobs: list[Job], staging: Staging, progress: Progress | None) -> list[Outcome]:
        if self.sharding:
            return [self.sharding.run(job, staging, progress) for job in jobs]
        with closing(Runner(jobs, progress)) as runner:
            return [runner.run(job, staging) for job in jobs]

    def _named(self, part: str | None) -> PathLike:
        if part is None:
            return self.output
        name = os.fspath(self.output).replace(SPLIT, part)
        return name if isinstance(self.output, str) else Path(name)

    def _files(self, plan: Plan) -> Iterator[str]:
        """Every file that is read."""
        yield from plan.listing.files()
        for field in plan.fields:
            yield from field.files()
        yield from self.depends_on

    def _at_risk(self, plan: Plan, jobs: list[Job]) -> list[str]:
        """The inputs that an output could be. A clash that is known ahead is refused now, before any work."""
        targets = [*self.build.paths, *(Path(names[-1]) for names in self.build.targets if names)]
        targets += [job.output.manifest_file for job in jobs if isinstance(job.output.manifest_file, Path)]
        may_be_images = any(map(is_image_file, targets))  # if not, the images, which may be millions, are left out
        at_risk = [path for path in self._files(plan) if may_be_images or without_suffix(path) == path]
        at_risk += filter(is_url, plan.listing.containers)
        protect([*targets, *(job.output.path for job in jobs if job.output.is_remote and not self.sharding)], at_risk)
        return at_risk

    def _shown(self, part: str | None) -> str:
        output = self.parse_output(self._named(part))
        return (output.index_file if self.sharding else output.path).as_posix()

    def _leaks(self, plan: Plan, outcomes: dict[str | None, Outcome]) -> Iterator[str]:
        def is_earlier(part: str) -> bool:
            if part in outcomes:
                return False
            manifest = self.parse_output(self._named(part)).current()
            return bool(self.sharding or (manifest and manifest.split == part))

        yield from leaks.duplicates(outcomes)
        if plan.selection.shares and not is_url(self.output):
            yield from leaks.earlier_parts(self._shown(None), is_earlier)

    def _report(self, plan: Plan, outcomes: dict[str | None, Outcome], whole: Outcome) -> Report:
        recipe = self.settings.recipe
        sentences = DECODING | TRANSFORMING
        for field in plan.fields:
            sentences |= field.sentences
        notes = [*whole.notes, *whole.losses.sentences(sentences), *plan.listing.notes(), *self.build.notes]
        notes += [note for field in plan.fields for note in field.notes()]
        for name, outcome in outcomes.items():
            counts = outcome.class_counts or {}
            if any(counts.values()) and (empty := [label for label, count in counts.items() if not count]):
                where = f" of {name}" if name else ""
                notes.append(f"no image{where} in {counted(len(empty), 'class', 'classes')}: {listed(empty)}")
        splits = {
            name: {"output": self._shown(name)}
            | {key: getattr(outcome, key) for key in ("count", "shape", "bytes", "class_counts")}
            for name, outcome in outcomes.items()
            if name is not None
        }
        return Report(
            output=self._shown(None),
            count=whole.count,
            shape=whole.shape,
            dtype=whole.dtype,
            layout=recipe.layout,
            color=recipe.color,
            range=recipe.bounds,
            bytes=whole.bytes,
            converted=whole.converted,
            reused=whole.reused,
            up_to_date=whole.up_to_date,
            skipped=whole.skipped,
            ignored=dict(plan.listing.ignored),
            losses=whole.losses.counts,
            classes=whole.classes,
            class_counts=whole.class_counts,
            files=whole.files,
            notes=[*notes, *plan.notes, *self._leaks(plan, outcomes)],
            dry_run=self.settings.dry_run,
            splits=splits or None,
        )


def _folders(plan: Plan) -> list[str]:
    return [*plan.listing.folders, *(folder for field in plan.fields for folder in field.folders())]
