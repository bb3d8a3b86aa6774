"""COCO's JSON: a box is x, y, width and height in pixels."""

import json
from typing import Any, NamedTuple

from imgconv.core import remote
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.text import read_text
from imgconv.fields.boxes.annotations import Annotations, Objects, packed, stated_size


class _Box(NamedTuple):
    image: str
    category: str
    bbox: Any
    crowd: bool


def recognises(path: str) -> bool:
    return remote.shown(path).lower().endswith(".json")


def read(given: str) -> Annotations:
    path = remote.shown(given)
    try:
        document = json.loads(read_text(given), object_hook=_slimmed)
    except (ValueError, RecursionError) as error:
        raise ImgconvError(f"{path} is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        raise ImgconvError(f'{path} is not a COCO annotation file: it needs "images", "categories" and "annotations".')
    try:
        return _annotations(path, document)
    except KeyError as error:
        raise ImgconvError(f"{path} is not valid COCO: an entry has no {error}.") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise ImgconvError(f"{path} is not valid COCO: {error}.") from error


def _slimmed(entry: dict[str, Any]) -> Any:
    """An annotation's polygons are most of the file, so each is dropped as it is parsed."""
    if "image_id" in entry and "category_id" in entry:
        crowd = entry.get("iscrowd") in (1, "1")
        return _Box(str(entry["image_id"]), str(entry["category_id"]), entry.get("bbox"), crowd)
    return entry


def _annotations(path: str, document: dict[str, Any]) -> Annotations:
    categories = sorted(document["categories"], key=lambda category: int(category["id"]))
    labels = {str(category["id"]): label for label, category in enumerate(categories)}
    numbers: dict[str, list[float]] = {str(image["id"]): [] for image in document["images"]}
    if len(numbers) < len(document["images"]) or len(labels) < len(categories):
        raise ValueError("two images or two categories have the same id")
    strays = 0
    for box in document.get("annotations") or ():
        if not isinstance(box, _Box):
            raise ValueError('an annotation lacks "image_id" or "category_id"')
        if not isinstance(box.bbox, list) or len(box.bbox) != 4:
            raise ValueError(f'an annotation of image {box.image} has no "bbox" of four numbers')
        if box.category not in labels:
            raise ValueError(f'image {box.image} has a box of category {box.category}, which "categories" lacks')
        if box.image in numbers:
            x, y, width, height = map(float, box.bbox)
            numbers[box.image] += x, y, x + width, y + height, labels[box.category], box.crowd
        else:
            strays += 1

    objects = {}
    for image in document["images"]:
        name = str(image.get("file_name") or image["coco_url"].rpartition("/")[2])  # LVIS has only the address
        if name in objects:
            raise ValueError(f"it lists the image {name} twice")
        size = stated_size(image.get("width"), image.get("height"))
        objects[name] = Objects(packed(numbers.pop(str(image["id"]))), size)
    notes = [f"left out {counted(strays, 'box', 'boxes')} whose image_id is not in {path}"] if strays else []
    return Annotations([str(category["name"]) for category in categories], objects, [path], mark="crowd", notes=notes)
