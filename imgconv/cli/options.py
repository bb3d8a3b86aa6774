"""Flags that several commands share, declared once."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from imgconv.core import notation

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


class Command(click.Command):
    """A command whose help lists each section's flags under its heading."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "heading", None) or "Options", []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(name: str) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command, no_args_is_help=True)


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


def section(heading: str, *options: Decorator) -> Decorator:
    """Flags under one heading of the help. Sections with the same heading are joined."""

    def decorate(command: Any) -> Any:
        before = len(getattr(command, "__click_params__", ()))
        command = group(*options)(command)
        for param in command.__click_params__[before:]:
            param.heading = heading
        return command

    return decorate


def hide(*flags: str) -> Decorator:
    """Leave out of the help some flags, declared below this line, that are accepted but have no effect."""

    def decorate(command: Any) -> Any:
        for param in command.__click_params__:
            if set(flags) & set(param.opts):
                param.hidden = True
        return command

    return decorate


def output(help: str, required: bool = False) -> Decorator:
    return path("-o", "OUT", help, "--output", required=required)


as_json = switch("--json", "Print the result as one JSON object.", "as_json")
quiet = switch("-q", "Print no progress, summary or notes.", "--quiet")
jobs = value("-j", "N", "Workers. Default: the CPUs that this process may use.", "--jobs", type=click.IntRange(1))
fsync = switch("--fsync", "Flush to the disk, so that the output survives a power loss.")
every_command = group(as_json, quiet, jobs)
