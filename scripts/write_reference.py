"""Writes docs/commands.md from the commands' own --help. A test fails when it is stale."""

from pathlib import Path

import click

from imgconv.cli.main import COMMANDS, cli

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
LEAD = """# Commands

<!-- Generated from --help by `make docs`. -->

Data goes to stdout; progress, notes and errors go to stderr. `-` is stdin or stdout. Option values ignore letter
case. `WxH` is width by height; a comma list is in array order. Missing output folders are made.

| Exit code | Meaning |
| --- | --- |
| 0 | done |
| 1 | failed; for `diff`, different |
| 2 | wrong usage; for `diff`, any trouble |
| 130, 143 | interrupted, terminated |
| 141 | closed pipe |

| Variable | Effect |
| --- | --- |
| `NO_COLOR` | no colour |
| `IMGCONV_KERNEL` | `python` or `portable` picks a slower path, with the same bytes |
| `IMGCONV_DEBUG` | print the traceback of an internal error |

For shell completion, run `eval "$(_IMGCONV_COMPLETE=bash_source imgconv)"`. `zsh_source` and `fish_source` work too.
"""


def reference():
    root = click.Context(cli, info_name="imgconv", terminal_width=110, help_option_names=["-h", "--help"])
    parts = [LEAD]
    for name in COMMANDS:
        command = cli.get_command(root, name)
        parts.append(f"## {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
