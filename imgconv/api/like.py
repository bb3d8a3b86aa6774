"""`--like`: the recipe and classes of something made earlier."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from imgconv.containers.manifest import (
    FOLDER_MANIFEST,
    find_manifest,
    manifest_path,
    read_json,
)
from imgconv.core.errors import ImgconvError
from imgconv.recipe import Recipe, huggingface


class Like(NamedTuple):
    recipe: Recipe
    classes: list[str] | None
    file: Path
    """The file that they were read from."""


def resolve_recipe(like: Any, backend: str | None, **fields: Any) -> Like:
    found = read_like(like)
    return found._replace(recipe=found.recipe.replace(**fields))


def read_like(given: str | os.PathLike[str]) -> Like:
    path = _file(given)
    document = read_json(path) if path.suffix.lower() == ".json" else None
    if document is not None and not (isinstance(document, dict) and "format_version" in document):
        return Like(huggingface.recipe_from_config(document, path), None, path)
    manifest = find_manifest(path, document)
    if manifest.recipe is None:
        raise ImgconvError(f"{path} was not made from images, so it has no recipe. Give it to --classes.")
    beside = document is None and path.suffix.lower() != ".npz"
    return Like(manifest.recipe, manifest.classes, manifest_path(path) if beside else path)


def _file(given: str | os.PathLike[str]) -> Path:
    path = Path(given)
    if not path.exists():
        raise ImgconvError(f"{path}: no such file or folder.")
    if path.is_dir():
        return path / (FOLDER_MANIFEST if (path / FOLDER_MANIFEST).exists() else "preprocessor_config.json")
    return path
