"""The files that other tools read about an output, its depfile and its list, and the time that make reads."""

import os
from pathlib import Path

from imgconv.containers.manifest import INDEX_SUFFIX, Manifest
from imgconv.containers.staging import Staging
from imgconv.core.errors import ImgconvError, UsageError, listed, os_errors
from imgconv.core.text import PathLike
from imgconv.pipeline.dataset import Dataset
from imgconv.pipeline.depfile import write_rule
from imgconv.pipeline.job import Job


class BuildFiles:
    def __init__(
        self,
        job: Job,
        typed: str,
        dataset: Dataset,
        depfile: PathLike | None,
        list_file: PathLike | None,
        sharded: bool,
    ) -> None:
        self.job, self.dataset = job, dataset
        self.depfile = None if depfile is None else Path(depfile)
        self.list_file = None if list_file is None else Path(list_file)
        self.notes: list[str] = []
        output = job.output
        # make compares names as text, so a target keeps the spelling that it was given.
        self.targets = [typed[: -len(output.path.suffix)] + INDEX_SUFFIX if sharded else typed]
        if output.kind == "folder":
            bare = typed.rstrip("/" + os.sep)
            self.targets = [bare, f"{bare}/", *([f"{bare}/imgconv.json"] if output.manifest else [])]
        names = [os.path.abspath(path) for path in self.likely_targets()]
        if len(set(names)) < len(names):
            raise UsageError("--depfile and --list each need a file of their own.")

    def likely_targets(self) -> list[Path]:
        """What is known ahead of the files to be written, so that a clash with an input is found early."""
        output = self.job.output
        main = None if output.kind in ("stdout", "folder") else Path(self.targets[0])
        return list(filter(None, [main, output.manifest_file, self.depfile, self.list_file]))

    def stage(self, manifest: Manifest | None, staging: Staging) -> None:
        output = self.job.output
        if self.list_file and manifest:
            paths = [(output.path / name).as_posix() for name in manifest.paths or ()]
            if broken := [path for path in paths if "\n" in path or "\r" in path]:
                raise ImgconvError(f"--list cannot hold {broken[0]!r}, which has a line break in its name.")
            with staging.create(self.list_file) as file:
                file.writelines(os.fsencode(path) + b"\n" for path in paths)
        if self.depfile:
            with staging.create(self.depfile) as file:
                if unreadable := write_rule(file, self.targets, self.dataset, self.dataset.folders()):
                    names = listed([repr(name) for name in unreadable])
                    self.notes.append(f"make cannot read the name {names}, so {self.depfile} always rebuilds")

    def refresh(self) -> None:
        """Make the target the newest file. Renaming it into an input folder has just touched that folder."""
        if (self.depfile or self.job.incremental) and not self.job.dry_run:
            for target in self.targets:
                with os_errors("set the time of", target):
                    os.utime(target)
