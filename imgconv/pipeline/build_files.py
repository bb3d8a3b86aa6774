"""The files that other tools read about a run, its depfile and its list, and the time that make reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from imgconv.containers.formats.shard_index import INDEX_SUFFIX
from imgconv.containers.manifest import FOLDER_MANIFEST
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.core import notation
from imgconv.core.errors import ImgconvError, UsageError, listed, os_errors
from imgconv.core.remote import is_url
from imgconv.core.text import PathLike
from imgconv.pipeline.report import Outcome


class BuildFiles:
    def __init__(self, depfile_path: PathLike | None, format: str | None, list_file: PathLike | None) -> None:
        if format and not depfile_path:
            raise UsageError("--depfile-format needs --depfile.")
        if is_url(depfile_path) or is_url(list_file):
            raise UsageError("--depfile and --list write local files, not URLs.")
        self.depfile = None if depfile_path is None else Path(depfile_path)
        self.format = format and notation.word("--depfile-format", format, ("make", "ninja"))
        self.list_file = None if list_file is None else Path(list_file)
        self.targets: list[list[str]] = []
        """For each output, the names that a Makefile may know it by. The last is the one for Ninja."""
        self.notes: list[str] = []

    @property
    def paths(self) -> list[Path]:
        return list(filter(None, [self.depfile, self.list_file]))

    def check_names(self, outputs: Iterable[Output]) -> None:
        are_twins = len({os.path.abspath(path) for path in self.paths}) < len(self.paths)
        if are_twins or any(output.may_write(path) for output in outputs for path in self.paths):
            raise UsageError("the output, --depfile and --list each need names of their own.")

    def stage(
        self, staging: Staging, outcome: Outcome, files: Iterable[str], folders: Iterable[str], reads_urls: bool
    ) -> None:
        if self.list_file:
            if broken := [path for path in outcome.samples if "\n" in path or "\r" in path]:
                raise ImgconvError(f"--list cannot hold {broken[0]!r}, which has a line break in its name.")
            with staging.create(self.list_file) as file:
                file.writelines(os.fsencode(path) + b"\n" for path in outcome.samples)
        if self.depfile:
            from imgconv.pipeline import depfile

            format = self.format or depfile.likely_format()
            rule = depfile.Rule(self.targets, files, folders, outcome.files, reads_urls)
            pieces, unreadable = depfile.written(rule, format)
            with staging.create(self.depfile) as file:
                file.writelines(pieces)
            if unreadable:
                names = listed([repr(name) for name in unreadable])
                self.notes.append(f"{format} cannot read the name {names}, so {self.depfile} always rebuilds")
            if reads_urls:
                self.notes.append(f"{format} cannot tell the age of a URL, so {self.depfile} always rebuilds")

    def refresh(self) -> None:
        """Make the targets the newest files. Renaming one into an input folder has just touched that folder."""
        for target in (name for names in self.targets for name in names):
            with os_errors("set the time of", target):
                os.utime(target)


def targets_of(typed: str, output: Output, sharded: bool) -> list[str]:
    """make compares names as text, so a target keeps the spelling that it was given."""
    if output.is_stdout or output.is_remote:
        return []
    if output.is_folder:
        bare = typed.rstrip("/" + os.sep)
        return [f"{bare}/", bare, *([f"{bare}/{FOLDER_MANIFEST}"] if output.manifest else [])]
    return [typed[: -len(output.path.suffix)] + INDEX_SUFFIX if sharded else typed]
