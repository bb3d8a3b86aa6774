"""`imgconv.convert`: images to files on disk."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from imgconv.api.like import Like
from imgconv.api.load import as_recipe
from imgconv.containers.output import Output
from imgconv.core import choices, notation
from imgconv.core.errors import UsageError
from imgconv.core.text import PathLike
from imgconv.core.threads import worker_count
from imgconv.pipeline.build_files import BuildFiles
from imgconv.pipeline.conversion import Conversion
from imgconv.pipeline.job import Settings
from imgconv.pipeline.plan import Request, Selection
from imgconv.pipeline.report import Report
from imgconv.pipeline.shards import Sharding
from imgconv.pipeline.tolerance import Tolerance
from imgconv.recipe import Recipe
from imgconv.sources.listing import as_paths
from imgconv.sources.options import SourceOptions

if TYPE_CHECKING:
    from imgconv.fields.class_lists import Classes


def convert(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    recipe: Recipe | Like | None = None,
    *,
    files_from: PathLike | None = None,
    root: PathLike | None = None,
    name_column: str | int | None = None,
    where: str | Sequence[str] | Mapping[str, object] = (),
    labels: PathLike | None = None,
    label_column: str | int | None = None,
    classes: "Classes" = None,
    onehot: bool = False,
    multi: str | None = None,
    targets: str | Sequence[str] | None = None,
    masks: PathLike | None = None,
    boxes: PathLike | None = None,
    split: str | Mapping[str, float] | None = None,
    group_column: str | int | None = None,
    shuffle: bool = False,
    sample: int | None = None,
    seed: int = 0,
    on_error: str = "stop",
    max_errors: int | str | None = None,
    max_pixels: int = choices.MAX_PIXELS,
    format: str | None = None,
    compress: bool = False,
    manifest: bool = True,
    fsync: bool = False,
    list_file: PathLike | None = None,
    dry_run: bool = False,
    depfile: PathLike | None = None,
    depfile_format: str | None = None,
    depends_on: Iterable[PathLike] = (),
    incremental: bool = False,
    shard_size: int | None = None,
    part: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    memory: int = choices.MEMORY_MB,
    progress: Callable[[int, int | None], None] | None = None,
    **field_flags: Any,
) -> Report:
    """Convert images and write them, as `imgconv to-npy` does. The keywords are its flags.

    `inputs` is a file, folder, glob, archive, table, tensor or URL, or a list of them. The extension of `output`
    picks the format, and a final `/` makes it a folder. `recipe` is by default float32 NCHW RGB in 0..1.
    `Recipe.like` gives only a recipe, so to keep an earlier output's class order, pass it as `classes=` too.

    `manifest=False` is `--no-manifest`. `depends_on` names more files for the depfile, such as those that the recipe
    came from; they are never overwritten. `progress` is called with the number of further files done, and their
    total if it is known. The other flags of masks and boxes, such as `mask_suffix` and `crowd`, are keywords too.
    """
    paths = {"output": output, "labels": labels, "masks": masks, "boxes": boxes, "files_from": files_from, "root": root}
    for name, path in (paths | {"depfile": depfile, "list_file": list_file}).items():
        if not isinstance(path, str | os.PathLike) and (path is not None or name == "output"):
            raise UsageError(f"{name} must be a path, not a {type(path).__name__}.")
    like = recipe if isinstance(recipe, Like) else Like(as_recipe(recipe))
    typed = os.fspath(output)
    selection = Selection.parse(typed, sample, seed, shuffle, split, group_column)
    sharding = Sharding.parse(shard_size, part, scheduler)
    label_flags: dict[str, Any] = {"labels": labels, "label_column": label_column, "multi": multi, "targets": targets}
    request = Request(
        as_paths(inputs),
        SourceOptions(
            files_from=files_from,
            root=root,
            name_column=name_column,
            where=where,
            group_column=group_column,
            splits=selection.has_parts and split is None,
            stream=selection.can_stream and not (sharding or incremental or field_flags.get("mask_suffix")),
            outputs=[output],
            **label_flags,
        ),
        label_flags | {"classes": classes, "onehot": onehot, "masks": masks, "boxes": boxes} | field_flags,
        like._asdict(),
        selection,
    )
    settings = Settings(
        like.recipe,
        Tolerance.parse(on_error, max_errors),
        notation.integer("--max-pixels", max_pixels),
        worker_count(jobs),
        notation.integer("--memory", memory) << 20,
        incremental,
        dry_run,
    )
    parse_output = partial(Output.parse, format=format, compress=compress, manifest=manifest, fsync=fsync)
    build = BuildFiles(depfile, depfile_format, list_file)
    depends = [*like.files, *as_paths(depends_on)]
    report = Conversion(settings, output, parse_output, sharding, build, depends).run(request, progress)
    report.notes[:0] = like.notes
    return report
