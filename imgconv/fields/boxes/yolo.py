"""YOLO: a text file for each image. A line is a class and a box's centre and size, or a polygon, in fractions."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.text import lines, read_text
from imgconv.fields.boxes.annotations import Annotations, Objects, files_under, packed
from imgconv.fields.classes import MAX_CLASSES, read_classes
from imgconv.sources.source import Source

_CONFIGS = ("data.yaml", "data.yml", "dataset.yaml")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")


@dataclass
class _Labels(Annotations):
    root: Path = field(default_factory=Path)
    by_path: dict[Path, str] = field(default_factory=dict)

    def match(self, source: Source) -> str | None:
        """Within the dataset, Ultralytics' rule holds: the last images/ of the path becomes labels/."""
        image = Path(os.path.abspath(source.path))
        label = _beside(image).with_suffix("")
        if label in self.by_path:
            return self.by_path[label]
        inside = image.is_relative_to(self.root) and "images" in image.relative_to(self.root).parts
        return None if inside and label.parent.is_dir() else super().match(source)


def _beside(images: Path) -> Path:
    parts = list(images.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def recognises(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml")) or bool(files_under(path, ".txt", []))


def read(path: str) -> Annotations:
    given = Path(path)
    is_config = not given.is_dir()
    names_file = given if is_config else _names_near(given)
    config = _config(names_file) if names_file else {}
    names = _names(config, names_file) if names_file else None
    root = Path(os.path.abspath(given.parent if is_config else given))
    folders = _label_folders(given.parent if is_config else given, config if is_config else {})
    if is_config and not folders:
        raise ImgconvError(f"found no labels/ folder beside {path}. Give that folder to --boxes.")
    if "labels" in root.parts and not is_config:
        root = next(folder for folder in (root, *root.parents) if folder.name == "labels").parent

    visited: list[str] = []
    files: dict[str, str] = {}
    for folder in folders or [given]:
        # Several folders have files of the same name, so each is named as its images would be.
        lead = f"{folder.absolute().parent.name}/images/" if len(folders) > 1 else ""
        found = files_under(str(folder), ".txt", visited)
        files |= {lead + name: file for name, file in found.items() if Path(file).name not in _NAME_LISTS}
    labels = None if names is None else {number: label for label, number in enumerate(names)}
    objects = {name: _objects(file, labels, "kpt_shape" in config) for name, file in files.items()}

    notes = []
    if names is None:
        count = 1 + max((int(found.rows()[:, 4].max(initial=-1)) for found in objects.values()), default=-1)
        names = {number: str(number) for number in range(count)}
    elif list(names) != list(range(len(names))):
        notes.append(f"the class numbers of {names_file} have gaps, so box_labels count its names from 0 instead")
    by_path = {Path(os.path.abspath(file)).with_suffix(""): name for name, file in files.items()}
    read_files = [*files.values(), *([str(names_file)] if names_file else [])]
    return _Labels(list(names.values()), objects, read_files, visited, None, notes, root, by_path)


def _names_near(folder: Path) -> Path | None:
    """The dataset's list of classes, in a labels folder or up to two folders above it."""
    places = [Path(os.path.normpath(folder / up)) for up in (".", "..", "../..")]
    return next((place / name for place in places for name in _CONFIGS + _NAME_LISTS if (place / name).is_file()), None)


def _config(path: Path) -> dict[str, Any]:
    if path.name in _NAME_LISTS:
        return {"names": read_classes(path)}
    import yaml

    try:
        config = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text: a class may be named "no"
    except (yaml.YAMLError, RecursionError) as error:
        raise ImgconvError(f"{path} is not valid YAML ({' '.join(str(error).split())}).") from error
    return {key.lower(): value for key, value in config.items()} if isinstance(config, dict) else {}


def _names(config: dict[str, Any], path: Path) -> dict[int, str]:
    """By class number, in order."""
    names = config.get("names")
    if not names and str(config.get("nc")).isdecimal() and int(config["nc"]) <= MAX_CLASSES:
        names = [str(number) for number in range(int(config["nc"]))]
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(key.isdecimal() and isinstance(n, str) for key, n in names.items()):
        raise ImgconvError(f"{path} needs `names`: a list of the classes, or a name for each class number.")
    return dict(sorted((int(number), name) for number, name in names.items()))


def _label_folders(home: Path, config: dict[str, Any]) -> list[Path]:
    """labels/, or train/labels/ and its like: in the config's folder or, failing that, at its `path`."""
    for root in (home, home / str(config.get("path", ""))):
        with os_errors("read", root):
            if found := [folder for name in ("labels", "*/labels") for folder in root.glob(name) if folder.is_dir()]:
                return sorted(found)
    return []


def _objects(path: str, labels: dict[int, int] | None, has_keypoints: bool) -> Objects:
    name = os.path.basename(path)
    numbers: list[float] = []
    for line_number, line in enumerate(lines(read_text(path)), 1):
        try:
            if values := _values(line):
                numbers += *_corners(values[1:5] if has_keypoints else values[1:]), _label(values[0], labels), 0
        except ValueError as error:
            return Objects(problem=f"line {line_number} of its labels, {name}, is not valid YOLO: {error}.")
    return Objects(packed(numbers), relative=True)


def _values(line: str) -> list[float]:
    text = line.partition("#")[0].strip()
    words = re.split(r"[\s;]+", text)
    if len(words) < 5 or any(word.endswith(",") for word in words):
        words = re.split(r"[\s;,]+", text)
    return [float(word.replace(",", ".")) for word in words if word]  # a comma that is left is a decimal point


def _label(number: float, labels: dict[int, int] | None) -> int:
    if not (number.is_integer() and 0 <= number < MAX_CLASSES):
        raise ValueError(f"it begins with {number:g}, not a class number")
    if labels is not None and number not in labels:
        raise ValueError(f"class {number:g} has no name")
    return int(number) if labels is None else labels[int(number)]


def _corners(values: list[float]) -> tuple[float, float, float, float]:
    if len(values) < 4:
        raise ValueError("it needs a class and four numbers")
    if len(values) % 2:
        values = values[:-1]  # a prediction ends in its confidence
    if not all(-1 <= value <= 2 for value in values):
        raise ValueError("its numbers should be fractions of the image's size, from 0 to 1")
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(values[0::2]), min(values[1::2]), max(values[0::2]), max(values[1::2])
