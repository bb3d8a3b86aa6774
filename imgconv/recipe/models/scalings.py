"""The resize step of transformers' classes: each function turns a config into a recipe's fields."""

from typing import Any

from imgconv.recipe.models.base import Config, Fields, Lacking, width_and_height
from imgconv.recipe.sizing import to_multiples


def sides(size: Any, square: bool = True) -> dict[str, int]:
    """A size in any of its spellings, as a dict. A bare number is a square, or else a shorter side."""
    if isinstance(size, dict):
        return {key: length for key, length in size.items() if length}
    if square or isinstance(size, list | tuple):
        return dict(zip(("width", "height"), width_and_height(size), strict=True))
    return {"shortest_edge": size}


def box(size: Any) -> tuple[int, int]:
    lengths = sides(size)
    return lengths["width"], lengths["height"]


def covers(scaling: Fields, crop: tuple[int, int]) -> bool:
    """Whether every image is sure to fill the crop, once it is scaled."""
    if set(scaling) not in ({"resize"}, {"shorter"}):
        return False
    width, height = scaling.get("resize") or box(scaling["shorter"])
    return width >= crop[0] and height >= crop[1]


def _size(config: Config) -> dict[str, int]:
    return sides(config["size"], config["default_to_square"])


def usual(config: Config) -> Fields:
    match _size(config):
        case {"shortest_edge": shorter, "longest_edge": longer}:
            return {"shorter": shorter, "longer": longer, "sizing": "detr"}
        case {"shortest_edge": shorter}:
            return {"shorter": shorter}
        case {"max_width": width, "max_height": height}:
            return {"resize": (width, height), "sizing": "inside"}
        case {"width": width, "height": height}:
            return {"resize": (width, height)}
    raise Lacking(f"size {config['size']}")


def clip(config: Config) -> Fields:
    """`use_square_size` takes the class's own side, whatever the config's size is."""
    return {"resize": (224, 224)} if config.get("use_square_size") else usual(config)


def convnext(config: Config) -> Fields:
    """It crops below 384, and stretches from there up."""
    side = _size(config)["shortest_edge"]
    if side >= 384:
        return {"resize": (side, side)}
    return {"shorter": int(side / (config.get("crop_pct") or 0.875)), "size": (side, side)}


def levit(config: Config) -> Fields:
    shorter = _size(config).get("shortest_edge")
    return {"shorter": int(256 / 224 * shorter)} if shorter else usual(config)


def poolformer(config: Config) -> Fields:
    if not config["crop_pct"]:
        return usual(config)
    size = _size(config)
    width, height = box(size.get("shortest_edge", size))
    scaled = int(width / config["crop_pct"]), int(height / config["crop_pct"])
    return {"shorter": scaled[0]} if width == height else {"resize": scaled}


def detr(config: Config) -> Fields:
    """Old configs give a bare number, with its limit in `max_size`."""
    if isinstance(config["size"], int):
        config = config | {"size": {"shortest_edge": config["size"], "longest_edge": config["max_size"]}}
    return usual(config)


def yolos(config: Config) -> Fields:
    fields = detr(config)
    return fields | {"sizing": "yolos"} | _multiple(16, "down") if "longer" in fields else fields


def maskformer(config: Config) -> Fields:
    return _rounded(detr(config), config["size_divisor"], "up")


def vilt(config: Config) -> Fields:
    shorter = _size(config)["shortest_edge"]
    fields = {"shorter": shorter, "longer": int(1333 / 800 * shorter), "sizing": "vilt"}
    return _rounded(fields, config["size_divisor"], "down")


def glpn(config: Config) -> Fields:
    return _multiple(config["size_divisor"], "down")


def dpt(config: Config) -> Fields:
    size, multiple = box(_size(config)), config["ensure_multiple_of"]
    if config["keep_aspect_ratio"]:
        return {"resize": size, "sizing": "dpt", "multiple": multiple}
    if any(2 * (side % multiple) == multiple for side in size):  # halfway, float error decides for each image
        return {"resize": size, "sizing": "dpt-stretch", "multiple": multiple}
    return _rounded({"resize": size}, multiple, "nearest")


def sam(config: Config) -> Fields:
    return {"longer": _size(config)["longest_edge"]}


def pixtral(config: Config) -> Fields:
    size = _size(config)
    limit = box(size.get("longest_edge", size))
    return {"resize": limit, "sizing": "pixtral"} | _multiple(box(config["patch_size"]), "up")


def qwen(config: Config) -> Fields:
    """Its edges are counts of pixels."""
    size = _size(config)
    least = config.get("min_pixels") or size["shortest_edge"]
    most = config.get("max_pixels") or size["longest_edge"]
    return {"area": (least, most), "multiple": config["patch_size"] * config["merge_size"]}


def _multiple(multiple: int | tuple[int, int], rounding: str) -> Fields:
    return {"multiple": multiple, "multiple_rounding": rounding}


def _rounded(fields: Fields, multiple: int | None, rounding: str) -> Fields:
    if not multiple:
        return fields
    if set(fields) == {"resize"}:
        return {"resize": to_multiples(fields["resize"], (multiple, multiple), rounding)}
    return fields | _multiple(multiple, rounding)
