from typing import Any

import click

from imgconv.cli import console, options
from imgconv.recipe.presets import PRESETS


@click.command("presets")
@click.argument("name", required=False, type=options.Word(tuple(PRESETS)), metavar="[NAME]")
@options.every_command
def command(name: str | None, as_json: bool, **_: Any) -> None:
    """Print the plain flags that each preset stands for.

    \b
      imgconv presets
      imgconv to-npy photos/ $(imgconv presets imagenet) -o photos.npy
    """
    from imgconv.recipe import Recipe

    recipes = {each: Recipe.preset(each) for each in ([name] if name else PRESETS)}
    if as_json:
        console.print_json(
            {
                each: {"matches": PRESETS[each].matches, "flags": recipe.flags(), "recipe": recipe.to_json()}
                for each, recipe in recipes.items()
            }
        )
    elif name:
        console.say(" ".join(recipes[name].flags()))
    else:
        for each, recipe in recipes.items():
            console.say(f"{each:<13}{PRESETS[each].matches}")
            console.say(f"{'':<13}{' '.join(recipe.flags())}")
