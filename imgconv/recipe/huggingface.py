"""A Hugging Face `preprocessor_config.json` as a recipe, by the rules of transformers' Pillow backend."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from imgconv.core.errors import ImgconvError, UsageError, listed
from imgconv.recipe.presets import CLIP, HALVES, IMAGENET
from imgconv.recipe.recipe import Recipe

_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box"}
_STEPS = {
    "do_resize",
    "do_center_crop",
    "do_rescale",
    "do_normalize",
    "do_convert_rgb",
    "do_flip_channel_order",
}
_LABEL_STEPS = {"do_reduce_labels"}  # these change masks, never the image
_TELLING = {"image_processor_type", "feature_extractor_type", "size", "crop_size", "image_mean"}


def _defaults(resample: int, size: int, statistics: dict[str, Any] | None, **others: Any) -> dict[str, Any]:
    normalize = {"image_mean": statistics["mean"], "image_std": statistics["std"]} if statistics else {}
    return {"resample": resample, "size": size, "do_normalize": bool(statistics), **normalize, **others}


# A config may leave out any key, and a bare number is a square or a shorter side: its class decides.
_CROPS = {"default_to_square": False, "do_center_crop": True, "crop_size": 224}
_PROCESSORS = {
    "vit": _defaults(2, 224, HALVES),
    "clip": _defaults(3, 224, CLIP, **_CROPS),
    "chineseclip": _defaults(3, 224, CLIP, **_CROPS),
    "bit": _defaults(3, 224, CLIP, **_CROPS),
    "convnext": _defaults(3, 384, HALVES, default_to_square=False, crop_pct=0.875),
    "siglip": _defaults(3, 224, HALVES, default_to_square=False) | {"size": [224, 224]},
    "deit": _defaults(3, 256, HALVES, do_center_crop=True, crop_size=224),
    "beit": _defaults(3, 224, HALVES, crop_size=224),
    "blip": _defaults(3, 384, CLIP),
    "segformer": _defaults(2, 512, IMAGENET),
    "mobilenetv1": _defaults(2, 256, HALVES, **_CROPS),
    "mobilenetv2": _defaults(2, 256, HALVES, **_CROPS),
    "mobilevit": _defaults(3, 224, None, **_CROPS | {"crop_size": 256}, do_flip_channel_order=True),
}


class _Lacking(Exception):
    """A step that imgconv does not have."""


def recipe_from_config(document: Any, path: Path) -> Recipe:
    if isinstance(document, dict) and isinstance(document.get("image_processor"), dict):
        document = document["image_processor"]  # processor_config.json nests it
    if not isinstance(document, dict) or not (_STEPS | _TELLING) & set(document):
        raise ImgconvError(f"{path} is neither an imgconv manifest nor a Hugging Face preprocessor config.")
    try:
        config = _with_defaults({key: value for key, value in document.items() if value is not None})
        return Recipe(**_geometry(config), **_values(config))
    except _Lacking as step:
        raise ImgconvError(f"{path} asks for {step}, which imgconv cannot match exactly.") from None
    except (UsageError, ArithmeticError, KeyError, TypeError, ValueError) as error:
        raise ImgconvError(f"{path} has a missing or invalid setting ({error}).") from error


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    named = config.get("image_processor_type") or config.get("feature_extractor_type")
    kind = re.sub(r"(imageprocessor(fast|pil)?|featureextractor)$", "", str(named).lower())
    known = _STEPS | _LABEL_STEPS
    lacking = [key for key, on in config.items() if key.startswith("do_") and on and key not in known]
    lacking += [key for key in ("max_size", "size_divisor", "keep_aspect_ratio") if config.get(key)]
    if isinstance(config.get("size"), dict):
        edges = ("longest_edge", "max_height", "max_width")
        lacking += [f"size.{key}" for key in edges if config["size"].get(key)]
    if named and kind not in _PROCESSORS:
        lacking.append(f"the steps of {named}")
    if lacking:
        raise _Lacking(listed(lacking))
    if not named:
        kind = "convnext" if "crop_pct" in config else "vit"
        if config.get("do_center_crop") and isinstance(config.get("size"), int):
            raise _Lacking("a size that could be a square or a shorter side (it has no image_processor_type)")
    if kind != "convnext":
        config.pop("crop_pct", None)
    return {"do_resize": True, "do_rescale": True, "rescale_factor": 1 / 255} | _PROCESSORS[kind] | config


def _size(value: Any, square: bool = True) -> int | tuple[int, int]:
    """A shorter side, or a width and height."""
    if isinstance(value, dict):
        return int(value["shortest_edge"]) if value.get("shortest_edge") else (value["width"], value["height"])
    if isinstance(value, list):
        height, width = value
        return width, height
    return (value, value) if square else int(value)


def _geometry(config: dict[str, Any]) -> dict[str, Any]:
    size = _size(config["size"], config.get("default_to_square", True)) if config["do_resize"] else None
    crop = _size(config["crop_size"]) if config.get("do_center_crop") else None
    if size and config["resample"] not in _FILTERS:
        raise _Lacking(f"resample {config['resample']}")
    fields = {"filter": _FILTERS.get(config["resample"])}
    if "crop_pct" in config and isinstance(size, int):
        if crop:
            raise _Lacking("do_center_crop after crop_pct")
        # ConvNeXt crops below 384 and stretches from there up.
        size, crop = (int(size / config["crop_pct"]), (size, size)) if size < 384 else ((size, size), None)
    if isinstance(size, tuple):
        if crop not in (None, size):
            raise _Lacking("do_center_crop after stretching to another size")
        return fields | {"size": size}
    if crop is None:
        return fields | {"shorter": size}
    if size and isinstance(crop, tuple) and max(crop) > size:
        raise _Lacking("a crop_size larger than the resized image")
    return fields | {"shorter": size, "size": crop, "fit": "crop", "crop_rounding": "floor"}


def _values(config: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"color": "bgr" if config.get("do_flip_channel_order") else "rgb"}
    factor = config["rescale_factor"] if config["do_rescale"] else 1
    white = round(255 * factor, 9)
    levels = np.arange(256)
    # transformers multiplies in float64 where imgconv divides in float32.
    if not np.array_equal(np.float32(levels * factor), np.float32(levels) / np.float32(255 / white)):
        raise _Lacking(f"rescale_factor {factor}")
    if white != 1:
        fields["range"] = (0, white)
    if config["do_normalize"]:
        if fields["color"] == "bgr":
            raise _Lacking("do_normalize with do_flip_channel_order")
        fields |= {"mean": config["image_mean"], "std": config["image_std"]}
    return fields
