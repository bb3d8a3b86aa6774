"""The flags of a recipe, made from its fields."""

import click

from imgconv.cli.options import Decorator, group, path, section, value, word
from imgconv.core import choices
from imgconv.recipe.fields import COMMON, FLAGS, HEADINGS
from imgconv.recipe.flag import flag_name
from imgconv.recipe.presets import PRESETS


def _option(name: str) -> Decorator:
    flag, spelling = FLAGS[name], flag_name(name)
    if flag.words:
        return word(spelling, flag.words, flag.help)
    if flag.metavar is None:
        return click.option(f"{spelling}/{flag_name(f'no_{name}')}", default=None, help=flag.help)
    return (path if "FILE" in flag.metavar else value)(spelling, flag.metavar, flag.help)


backend = word(
    "--backend", choices.BACKENDS, "Whose arithmetic a transformers config follows. Default: pil, if its class has it."
)

recipe = group(
    section(
        COMMON,
        path(
            "--like",
            "PATH",
            "Follow a model (hf:OWNER/NAME, its folder, or a transformers, timm or open_clip config), "
            "or the recipe and classes of an earlier output.",
        ),
        backend,
        word("--preset", tuple(PRESETS), "A framework's recipe: {}. Other flags override it."),
    ),
    *(section(heading, *(_option(name) for name in FLAGS if FLAGS[name].heading == heading)) for heading in HEADINGS),
)
