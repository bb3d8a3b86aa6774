"""Writing an output's arrays a block at a time, to one file, a folder or stdout."""

from collections.abc import Sequence

from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.writers.base import Forecast, Writer
from imgconv.containers.writers.dry_run import DryRunWriter
from imgconv.containers.writers.folder import FolderWriter
from imgconv.containers.writers.stacked import FileWriter, StdoutWriter
from imgconv.recipe import Recipe

__all__ = ["Writer", "open_writer"]


def open_writer(
    output: Output,
    staging: Staging,
    *,
    recipe: Recipe | None = None,
    count: int | None = None,
    expected: int = 0,
    others: Sequence[str] = (),
    batched: bool = True,
    dry_run: bool = False,
) -> Writer:
    """`count` is the exact number of samples, if known, and `expected` a guess at it, for the check of disk space.

    `others` names the arrays that will come besides the main one. `batched` is whether that has an N axis.
    """
    forecast = Forecast(recipe, count, count or expected, not others, batched)
    if dry_run:
        return DryRunWriter(output, staging, forecast)
    if output.is_folder:
        return FolderWriter(output, staging, forecast)
    return (StdoutWriter if output.is_stdout else FileWriter)(output, staging, forecast)
