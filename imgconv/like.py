"""`--like`: the recipe and classes of something made earlier."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from imgconv import huggingface
from imgconv.errors import ImgconvError, os_errors
from imgconv.manifest import (
    FOLDER_MANIFEST,
    Manifest,
    check_version,
    describes,
    manifest_path,
    read_json,
    read_manifest,
)
from imgconv.recipe import Recipe


class Like(NamedTuple):
    recipe: Recipe
    classes: list[str] | None
    file: Path
    """The file that they were read from."""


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


def find_manifest(path: Path, document: Any = None) -> Manifest:
    """The recipe and classes in a manifest or shard index (`document`), or of the output at `path`."""
    if document is not None:
        check_version(document, path)
        shared = {key: document[key] for key in ("format_version", "recipe", "classes") if key in document}
        return Manifest.from_json(shared, path)
    manifest = read_manifest(path)
    if manifest is None:
        raise ImgconvError(
            f"{path} has no manifest, so its recipe is not known. "
            f"`imgconv diff IMAGE {path}` can work it out from one of its images."
        )
    with os_errors("read", path):
        if not describes(manifest, path):
            raise ImgconvError(f"{path} has changed since its manifest was written, so its recipe is unknown.")
    return manifest
