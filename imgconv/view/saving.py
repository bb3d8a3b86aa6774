"""Saving one picture, for the commands that draw."""

import os
from collections.abc import Iterable
from pathlib import Path

from imgconv.containers.staging import Staging
from imgconv.core import choices, notation, stdio
from imgconv.core.errors import UsageError, listed, os_errors
from imgconv.core.remote import locate, shown
from imgconv.core.text import PathLike
from imgconv.view.originals import Originals


def format_of(output: PathLike, format: str | None = None) -> str:
    """The format that a file's name asks for. Stdout takes `format`, or PNG."""
    if output == "-":
        return format or "png"
    name = shown(os.fspath(output))
    try:
        named = notation.word("-o", locate(output).suffix[1:], choices.IMAGE_FORMATS)
    except UsageError:
        endings = listed([f".{name}" for name in choices.IMAGE_FORMATS])
        raise UsageError(f"-o {name}: end an image file's name in one of {endings}, or a folder's in /.") from None
    if format and notation.word("--format", format, choices.IMAGE_FORMATS) != named:
        raise UsageError(f"--format {format} contradicts the name {name}.")
    return named


def save(
    data: bytes, output: PathLike, inputs: Iterable[PathLike], fsync: bool = False, originals: Originals | None = None
) -> None:
    if output == "-":
        with os_errors("write", "stdout"):
            stream = stdio.output()
            stream.write(data)
            stream.flush()
        return
    target = locate(output)
    with Staging(inputs, fsync) as staging:
        with staging.create(target) as file:
            file.write(data)
        if originals and isinstance(target, Path):
            originals.spare(target, Path(file.name), is_named=True)
        staging.commit()
