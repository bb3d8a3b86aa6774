"""YOLO: a text file for each image. A line is a class and a box's centre and size, or a polygon, in fractions."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from imgconv.core.errors import ImgconvError, os_errors
from imgconv.core.text import lines, read_text
from imgconv.fields.boxes.annotations import Annotations, Objects, files_under, packed
from imgconv.fields.class_lists import MAX_CLASSES, read_classes, read_yolo_config, yolo_names
from imgconv.sources.source import Source

_CONFIGS = ("data.yaml", "data.yml", "dataset.yaml")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_NOT_LABELS = re.compile(r"classes\.txt|(readme|licen[cs]e)\b.*", re.IGNORECASE)
_SPLITS = ("train", "val", "test")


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
    return path.lower().endswith((".yaml", ".yml")) or bool(_label_files(path, []))


def _label_files(folder: str, visited: list[str]) -> dict[str, str]:
    found = files_under(folder, ".txt", visited)
    return {name: file for name, file in found.items() if not _NOT_LABELS.fullmatch(os.path.basename(file))}


def read(path: str) -> Annotations:
    given = Path(path)
    is_config = not given.is_dir()
    names_file = given if is_config else _names_near(given)
    config = _config(names_file) if names_file else {}
    names = yolo_names(config, names_file) if names_file else None
    folders = _label_folders(given.parent, config) if is_config else _labels_in(given) or [given]
    if not folders:
        raise ImgconvError(f"found no labels/ folder beside {path}, nor at its paths. Give that folder to --boxes.")
    wholes = [Path(os.path.abspath(folder)) for folder in folders]
    common = Path(os.path.commonpath(wholes))
    root = next((folder.parent for folder in (common, *common.parents) if folder.name == "labels"), common)

    visited: list[str] = []
    files: dict[str, str] = {}
    for folder, whole in zip(folders, wholes, strict=True):
        # Several folders have files of the same name, so each is named as its images would be.
        lead = re.sub(r"\blabels$", "images", whole.relative_to(common).as_posix()) + "/" if len(folders) > 1 else ""
        files |= {lead + name: file for name, file in _label_files(str(folder), visited).items()}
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
    return {"names": read_classes(path)} if path.name in _NAME_LISTS else read_yolo_config(path)


def _label_folders(home: Path, config: dict[str, Any]) -> list[Path]:
    """In the config's folder, else at its `path`, else those that go with its splits' folders of images."""
    root = home / str(config.get("path", ""))
    entries = [config.get(split) or [] for split in _SPLITS]
    paths = [root / str(path) for entry in entries for path in (entry if isinstance(entry, list) else [entry])]
    return _labels_in(home) or _labels_in(root) or sorted(filter(os.path.isdir, set(map(_beside, paths))))


def _labels_in(root: Path) -> list[Path]:
    """labels/, or train/labels/ and its like."""
    with os_errors("read", root):
        return sorted(folder for name in ("labels", "*/labels") for folder in root.glob(name) if folder.is_dir())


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
    if 2 in values[6::3]:  # a keypoint is x, y and 2 where it is visible
        raise ValueError("it has keypoints, so --boxes needs the data.yaml that has their kpt_shape")
    if len(values) % 2:
        values = values[:-1]  # a prediction ends in its confidence
    if not all(-1 <= value <= 2 for value in values):
        raise ValueError("its numbers should be fractions of the image's size, from 0 to 1")
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(values[0::2]), min(values[1::2]), max(values[0::2]), max(values[1::2])
