"""`--preset`, `--like` and the flags that override them, as one recipe."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from imgconv.containers.lookup import find_manifest, manifest_path
from imgconv.containers.manifest import Manifest, read_json
from imgconv.core import choices, notation
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.remote import Location, locate
from imgconv.recipe import Recipe, bias
from imgconv.recipe.models import hub
from imgconv.recipe.models.base import MODEL_FILE, Context
from imgconv.recipe.models.table import CONFIG_FILES, library_of, translate

Example = str | os.PathLike[str] | Mapping[str, Any]


class Like(NamedTuple):
    recipe: Recipe
    classes: list[str] | None = None
    """An earlier output's, in order."""
    files: tuple[str, ...] = ()
    """Every local file that the recipe came from."""
    notes: tuple[str, ...] = ()
    """Whose steps were followed, and what was assumed."""
    box_classes: list[str] | None = None


def resolve_recipe(
    preset: str | None = None, like: Example | None = None, backend: str | None = None, **fields: Any
) -> Like:
    """The recipe of a preset or an example, or the plain one, with `fields` changed. None changes nothing."""
    if preset and like is not None:
        raise UsageError("give --preset or --like, not both.")
    if like is not None:
        base = _like(like, backend and notation.word("--backend", backend, choices.BACKENDS))
    else:
        base = _without_backend(Like(Recipe.preset(preset) if preset else Recipe()), backend)
    bias_files = [os.fspath(fields["bias"])] if bias.is_file(fields.get("bias")) else []
    return base._replace(recipe=base.recipe.replace(**fields), files=(*bias_files, *base.files))


def _like(example: Example, backend: str | None) -> Like:
    if isinstance(example, Mapping):
        return _of_document(dict(example), None, backend, "the config")
    if not isinstance(example, str | os.PathLike):
        raise UsageError(f"--like takes a path, {hub.PREFIX}OWNER/NAME or a config as a dict, not {example!r:.60}.")
    name = os.fspath(example)
    if name.startswith(hub.PREFIX):  # the cache's files are not the user's, so a build does not depend on them
        return _of_model(hub.download(name, CONFIG_FILES), backend, name)._replace(files=())
    path = locate(name)
    if not path.exists():
        on_hub = f" For a model on the Hugging Face Hub, write {hub.PREFIX}{name}." if hub.could_be_model(name) else ""
        raise ImgconvError(f"{path}: no such file or folder.{on_hub}")
    if path.is_dir() and not manifest_path(path).exists():
        return _of_model(path, backend, path)
    if path.is_dir() or path.suffix.lower() != ".json":
        files = [file for file in dict.fromkeys([path, manifest_path(path)]) if file.exists()]
        return _of_manifest(find_manifest(path), backend, path)._replace(files=_local(files))
    document = read_json(path)
    if path.name == MODEL_FILE and not library_of(document) and _configs_in(path.parent):
        return _of_model(path.parent, backend, path.parent)
    return _of_document(document, path, backend, path)


def _of_document(document: Any, path: Location | None, backend: str | None, origin: object) -> Like:
    files = [path] if path else []

    def read_beside(name: str) -> Any:
        if path is None or not (beside := path.with_name(name)).is_file():
            return None
        files.append(beside)
        return read_json(beside)

    if isinstance(document, dict) and "format_version" in document:
        like = _of_manifest(find_manifest(path or Path(str(origin)), document), backend, origin)
    elif isinstance(document, dict) and "pass_order" in document:  # what `Recipe.to_json` gives
        like = _without_backend(Like(Recipe(**document)), backend)
    else:
        recipe, notes = translate(document, Context(backend, read_beside), origin)
        like = Like(recipe, notes=tuple(notes))
    return like._replace(files=_local(files))


def _of_model(folder: Location, backend: str | None, origin: object) -> Like:
    configs = _configs_in(folder)
    if not configs:
        raise ImgconvError(
            f"{origin} has no imgconv manifest and no image settings. Those are in one of {', '.join(CONFIG_FILES)}."
        )
    (path, document), *others = configs.items()
    like = _of_document(document, path, backend, f"{path.name} of {origin}")
    rivals = [other for other, config in others if library_of(config) != library_of(document)]
    return like._replace(notes=(*like.notes, *(f"to follow another library, give --like {other}" for other in rivals)))


def _configs_in(folder: Location) -> dict[Location, Any]:
    documents = {folder / name: read_json(folder / name) for name in CONFIG_FILES if (folder / name).is_file()}
    return {path: document for path, document in documents.items() if _belongs(path, document)}


def _belongs(path: Location, document: Any) -> bool:
    library = library_of(document)
    return library is not None and path.name in library.files


def _of_manifest(manifest: Manifest, backend: str | None, origin: object) -> Like:
    if manifest.recipe is None:
        raise ImgconvError(f"{origin} was not made from images, so it has no recipe. `to-npy --classes` takes it.")
    return _without_backend(Like(manifest.recipe, manifest.classes, box_classes=manifest.box_classes), backend)


def _local(files: Iterable[Location]) -> tuple[str, ...]:
    return tuple(str(file) for file in files if isinstance(file, Path))


def _without_backend(like: Like, backend: str | None) -> Like:
    if backend:
        raise UsageError("--backend needs --like with a transformers config. Drop it.")
    return like
