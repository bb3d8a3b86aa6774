import os
from typing import TYPE_CHECKING, Any

import click

from imgconv.cli import console, options, recipe_options
from imgconv.core import notation
from imgconv.core.errors import UsageError
from imgconv.recipe.presets import PRESETS

if TYPE_CHECKING:
    from imgconv.recipe import Recipe


@click.command("presets", cls=options.Command)
@click.argument("name", required=False, metavar="[NAME|CONFIG]")
@recipe_options.backend
@options.hide("-j")
@options.every_command
def command(name: str | None, backend: str | None, as_json: bool, quiet: bool, **_: Any) -> None:
    """Print the plain flags that a preset or a model's config stands for.

    CONFIG is anything that `to-npy --like` takes.

    \b
      imgconv presets
      imgconv presets hf:facebook/detr-resnet-50
      imgconv to-npy photos/ $(imgconv presets imagenet) -o photos.npy
    """
    from imgconv.recipe import Recipe

    if name and name.lower() not in PRESETS and _names_an_example(name):
        from imgconv.api.like import resolve_recipe

        like = resolve_recipe(like=name, backend=backend)
        described, notes = {name: ("; ".join(like.notes), like.recipe)}, like.notes
    elif backend:
        raise UsageError("--backend needs a transformers config. Drop it.")
    else:
        names = [notation.word("NAME", name, tuple(PRESETS))] if name else PRESETS
        described, notes = {each: (PRESETS[each].matches, Recipe.preset(each)) for each in names}, ()
    if as_json:
        console.print_json(
            {
                each: {"matches": matches, "flags": recipe.flags(), "recipe": recipe.to_json()}
                for each, (matches, recipe) in described.items()
            }
        )
    else:
        _print(described, alone=bool(name))
    if not quiet:
        console.notes(notes)


def _names_an_example(name: str) -> bool:
    """Whether it is meant as a path or a model. Any other word is a misspelt preset."""
    return os.path.exists(name) or bool(set(name) & set("./\\:"))


def _print(described: dict[str, tuple[str, "Recipe"]], alone: bool) -> None:
    indent = 0 if alone else max(map(len, described)) + 2
    for name, (matches, recipe) in described.items():
        if not alone:
            console.say(name.ljust(indent) + matches)
        console.say(" " * indent + " ".join(recipe.flags()))
