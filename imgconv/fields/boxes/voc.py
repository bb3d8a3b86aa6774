"""PASCAL VOC: an XML file for each image. Its corners count pixels from 1, and include the last."""

import os
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from imgconv.core.errors import os_errors
from imgconv.fields.boxes.annotations import Annotations, Objects, files_under, packed, stated_size


class _Object(NamedTuple):
    corners: tuple[float, ...]
    name: str
    difficult: bool


def recognises(path: str) -> bool:
    return bool(files_under(_annotations_folder(path), ".xml", []))


def _annotations_folder(path: str) -> str:
    inner = [name for name in os.listdir(path) if name.lower() == "annotations"] if os.path.isdir(path) else []
    return os.path.join(path, inner[0]) if inner else path


def read(path: str) -> Annotations:
    """A file's own name says which image it is for: <filename> goes stale when images are renamed."""
    folders: list[str] = []
    files = files_under(_annotations_folder(path), ".xml", folders)
    parsed, objects = {}, {}
    for name, file in files.items():
        with os_errors("read", file):
            data = Path(file).read_bytes()
        try:
            parsed[name] = _parse(data)
        except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
            objects[name] = Objects(problem=f"its annotation {name}.xml is not valid VOC ({error}).")
    classes = sorted({found.name for _, inside in parsed.values() for found in inside})
    labels = {name: label for label, name in enumerate(classes)}
    for name, (size, inside) in parsed.items():
        numbers = (number for found in inside for number in (*found.corners, labels[found.name], found.difficult))
        objects[name] = Objects(packed(numbers), size)
    return Annotations(classes, objects, list(files.values()), folders, mark="difficult")


def _parse(data: bytes) -> tuple[tuple[int, int] | None, list[_Object]]:
    root = ElementTree.fromstring(data.lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it begins with <{root.tag}>, not <annotation>")
    objects = []
    for element in root.findall("object"):  # not iter(): a person's <part> has a box too
        left, top, right, bottom = (_number(element, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax"))
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        objects.append(_Object((left - 1, top - 1, right, bottom), _text(element, "name"), difficult))
    return stated_size(*(root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))), objects


def _text(element: ElementTree.Element, path: str) -> str:
    if text := element.findtext(path, "").strip():
        return text
    raise ValueError(f"an object has no <{path}>")


def _number(element: ElementTree.Element, path: str) -> float:
    number = float(_text(element, path))
    if not abs(number) < 2**53:
        raise ValueError(f"<{path}> is {number}")
    return number
