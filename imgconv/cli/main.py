"""The `imgconv` command: its group, and how every run ends."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from imgconv import __version__
from imgconv.cli import console
from imgconv.core import signals
from imgconv.core.errors import ImgconvError, UsageError

COMMANDS = ("to-npy", "to-image", "grid", "onehot", "deconv-len", "inspect", "diff", "presets")
CLOSED_PIPE = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"imgconv.cli.{cmd_name.replace('-', '_')}").command
        return command


def _version(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        from imgconv.transform import kernel

        click.echo(f"imgconv {__version__} ({kernel.describe()})")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=_version,
    help="Show the version and the kernel in use.",
)
def cli() -> None:
    """Images to tensors, and tensors back to pictures.

    \b
      imgconv to-npy photos/ --preset imagenet -o photos.npy
      imgconv grid photos.npy -o mosaic.png
    """
    context = click.get_current_context()
    if context.invoked_subcommand != "deconv-len":
        console.silence_libraries(context)


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit code. click's own `main` would turn Ctrl-C and a closed pipe into 1."""
    failed = _failure_code(arguments)
    try:
        try:
            with cli.make_context("imgconv", list(arguments)) as context:
                cli.invoke(context)
            code = 0
        except click.exceptions.Exit as done:
            code = done.exit_code
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        console.error(f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'imgconv'} --help`.")
        return 2
    except ImgconvError as error:
        console.error(str(error))
        return 2 if isinstance(error, UsageError) else failed
    except BrokenPipeError:
        return CLOSED_PIPE
    except OSError as error:
        console.error(f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.")
        return failed
    except MemoryError:
        console.error("there is not enough memory.")
        return failed
    return code


def _failure_code(arguments: Sequence[str]) -> int:
    return 2 if list(arguments[:1]) == ["diff"] else 1  # as with cmp, diff's 1 means "different"


def _stop(number: int, _: object) -> NoReturn:
    for each in signals.STOPPING:  # a second one must not cut the clean-up short
        signal.signal(each, signal.SIG_IGN)
    raise _Signalled(number)


def main() -> NoReturn:
    if "_IMGCONV_COMPLETE" in os.environ:
        cli.main(prog_name="imgconv")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads slow the start and spin beside ours
    gc.set_threshold(20_000)  # imports and lists of names make many objects, and hardly any cycles
    for number in signals.STOPPING:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning
            signal.signal(number, _stop)
    with suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run(sys.argv[1:])
    except _Signalled as stop:
        with suppress(OSError):
            console.error("interrupted.")
        os._exit(128 + stop.number)
    except BrokenPipeError:  # on stderr, while an error was being printed
        code = CLOSED_PIPE
    except Exception as error:
        if os.environ.get("IMGCONV_DEBUG"):
            raise
        console.error(f"{type(error).__name__}: {error}. This is a bug in imgconv; IMGCONV_DEBUG=1 shows where.")
        code = _failure_code(sys.argv[1:])
    # Python's own exit would free every name one by one, wait for a worker's last image, and complain of
    # what a closed pipe left unsent. Every file is closed by now.
    with suppress(OSError):
        sys.stderr.flush()
        sys.stdout.flush()
    os._exit(code)
