"""Flags that several commands share, declared once."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from imgconv.core import choices, notation
from imgconv.recipe.presets import PRESETS

Decorator = Callable[[Any], Any]
PATH = click.Path(allow_dash=True, readable=False)


class Word(click.ParamType):  # type: ignore[type-arg]  # generic only in later clicks
    """One of some words, in any letter case."""

    name = "word"

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return notation.word(max(param.opts, key=len) if param else "it", value, self.words)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(self.words) if sum(map(len, self.words)) < 20 else "NAME"

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(word) for word in self.words if word.startswith(incomplete.lower())]


def word(flag: str, words: Sequence[str], help: str, *names: str, **more: Any) -> Decorator:
    """`{}` in the help stands for the words."""
    return click.option(flag, *names, type=Word(words), help=help.format(", ".join(words)), **more)


def value(flag: str, metavar: str, help: str, *names: str, **more: Any) -> Decorator:
    return click.option(flag, *names, metavar=metavar, help=help, **more)


def path(flag: str, metavar: str, help: str, *names: str, **more: Any) -> Decorator:
    return click.option(flag, *names, metavar=metavar, help=help, type=PATH, **more)


def switch(flag: str, help: str, *names: str) -> Decorator:
    return click.option(flag, *names, is_flag=True, help=help)


def group(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output(help: str, required: bool = False) -> Decorator:
    return path("-o", "OUT", help, "--output", required=required)


as_json = switch("--json", "Print the result as one JSON object.", "as_json")
quiet = switch("-q", "Print no progress, summary or notes.", "--quiet")
jobs = value("-j", "N", "Workers. Default: the CPUs that this process may use.", "--jobs", type=click.IntRange(1))
fsync = switch("--fsync", "Flush to the disk, so that the output survives a power loss.")
every_command = group(as_json, quiet, jobs)

bare_buffer = group(
    value("--key", "NAME", "The array to read in a .npz or .safetensors. FILE:NAME does the same."),
    value("--shape", "LIST", "The shape of bare bytes, or one to fold a flat array into. One length may be -1."),
    word("--dtype", choices.STORED_DTYPES, "The type of bare bytes: {}."),
    value("--offset", "BYTES", "Skip this many bytes before bare bytes."),
    value("--row-stride", "BYTES", "From one row of bare bytes to the next, where rows are padded."),
    word("--byte-order", choices.BYTE_ORDERS, "Of bare bytes. Default: little."),
)

reading = group(
    word("--layout", choices.LAYOUT_WORDS, "The axes: {}."),
    word("--color", choices.COLORS, "The channels: {}. gray draws each on its own."),
    value("--range", "RANGE", "Black and white: auto, LO:HI, minmax, max (0 to the maximum) or p1:p99."),
    word("--scope", choices.SCOPES, "Take a range from all the pictures (default), or from each."),
    value("--mean", "LIST", "A mean to add back."),
    value("--std", "LIST", "A std to multiply back."),
    value("--quantize", "SCALE,ZERO", "A quantisation to undo."),
    word("--preset", tuple(PRESETS), "Undo a preset: {}."),
    path("--like", "PATH", "Undo the recipe of an output, a manifest or a preprocessor_config.json."),
    value("--select", "WHICH", "Samples: 3, 0:16 or 0,5,9."),
    word("--cmap", choices.CMAPS, "Colour each channel: {}. coolwarm is centred on zero."),
    switch("--argmax", "Turn class scores into a label map."),
    word("--depth", ("8", "16", "32"), "Bits per channel of written images. 32 is float TIFF. Default: 8."),
    bare_buffer,
)
