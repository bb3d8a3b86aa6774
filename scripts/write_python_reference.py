"""Writes docs/python.md from signatures and docstrings. It fails if a keyword or a field has no meaning."""

import ast
import dataclasses
import inspect
import re
import textwrap
import typing
from itertools import pairwise
from pathlib import Path

import imgconv
from imgconv.api.open import Samples
from imgconv.cli.main import cli
from imgconv.recipe.fields import FLAGS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "python.md"
LEAD = """# Python

<!-- Generated from signatures and docstrings by `make docs`. -->

```python
import imgconv

recipe = imgconv.Recipe.preset("imagenet", size=128)
batch = imgconv.load(["sample_data/mountains/dawn.jpg", "sample_data/mountains/noon.png"], recipe)
assert batch.shape == (2, 3, 128, 128)
```

Keywords are named after the flags in [Commands](commands.md), and take a Python value or the flag's own text. Every
expected failure is an `imgconv.ImgconvError`. Nothing prints. Worker processes never import your script, so it needs no
`__main__` guard.
"""
COMMAND_OF = {
    "convert": "to-npy",
    "load": "to-npy",
    "to_images": "to-image",
    "write_images": "to-image",
    "grid": "grid",
    "write_grid": "grid",
    "onehot": "onehot",
    "inspect": "inspect",
    "diff": "diff",
    "deconv_output_length": "deconv-len",
}


def table(heading, meanings):
    rows = [f"| `{name}` | {' '.join(text.split()).replace('|', chr(92) + '|')} |" for name, text in meanings.items()]
    return "\n".join([f"| {heading} | Meaning |", "| --- | --- |", *rows, ""]) if rows else ""


def signature(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 110, subsequent_indent="    ")
    return f"```text\n{text}\n```\n", [parameter.name for parameter in parameters if "*" not in str(parameter)]


def function_entry(name, function, level="##"):
    """The summary speaks of the first argument. A keyword that the docstring leaves out has its flag's help."""
    shown, keywords = signature(name, function)
    words = inspect.getdoc(function)
    helps = {}
    if name in COMMAND_OF:
        helps = {param.name: getattr(param, "help", None) for param in cli.get_command(None, COMMAND_OF[name]).params}
    unexplained = [keyword for keyword in keywords[1:] if not re.search(rf"`{keyword}[`=]", words)]
    if lacking := [keyword for keyword in unexplained if not helps.get(keyword)]:
        raise ValueError(f"the docstring of {name} does not explain {lacking}")
    return [f"{level} {name}\n", shown, words + "\n", table("Keyword", {key: helps[key] for key in unexplained})]


def class_entry(kind, methods=()):
    members = {name: inspect.getdoc(value) for name, value in vars(kind).items() if isinstance(value, property)}
    if kind is imgconv.Recipe:
        members = {name: flag.help for name, flag in FLAGS.items()} | {"bounds": members["bounds"]}
    elif dataclasses.is_dataclass(kind):
        bases = filter(dataclasses.is_dataclass, reversed(kind.__mro__))
        body = [node for base in bases for node in ast.parse(inspect.getsource(base)).body[0].body]
        docstrings = {
            field.target.id: after.value.value
            for field, after in pairwise(body)
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
        }
        members = {field.name: docstrings.get(field.name) for field in dataclasses.fields(kind)} | members
    if lacking := [name for name, text in members.items() if not text and name[0] != "_"]:
        raise ValueError(f"{kind.__name__} does not explain {lacking}")
    shown = {name: text for name, text in members.items() if name[0] != "_"}
    parts = [f"## {kind.__name__}\n", inspect.getdoc(kind) + "\n", table("Field", shown)]
    for method in methods:
        parts += function_entry(f"{kind.__name__}.{method}", getattr(kind, method), "###")
    return parts


def results_within(kind):
    """A result's class, and those of the results in its lists."""
    yield kind
    for field in dataclasses.fields(kind):
        hints = [field.type]
        while hints and field.name[0] != "_":
            hint = hints.pop()
            hints += typing.get_args(hint)
            if dataclasses.is_dataclass(hint):
                yield from results_within(hint)


def reference():
    public = {name: getattr(imgconv, name) for name in imgconv.__all__}
    parts = [LEAD, *class_entry(imgconv.Recipe, ["preset", "like", "replace", "flags", "__call__"])]
    for name in ("load", "convert", "open", *sorted(public.keys() - {"load", "convert"})):
        if inspect.isfunction(getattr(imgconv, name)):
            parts += function_entry(name, getattr(imgconv, name))
    results = [kind for kind in public.values() if dataclasses.is_dataclass(kind) and kind is not imgconv.Recipe]
    for kind in dict.fromkeys([Samples, *(inner for result in results for inner in results_within(result))]):
        parts += class_entry(kind)
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
