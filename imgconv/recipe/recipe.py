"""The whole description of image -> tensor."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from imgconv.core import choices, layouts, notation
from imgconv.core.errors import UsageError
from imgconv.recipe.presets import PRESETS

if TYPE_CHECKING:
    from imgconv.recipe.bias import BiasImage

Numbers = tuple[float, ...]

_FULL_RANGES = {"uint8": (0.0, 255.0), "uint16": (0.0, 65535.0), "int8": (-128.0, 127.0)}


@dataclass(frozen=True, init=False)
class Recipe:
    """How an image becomes a tensor. Fields are named after the flags of `imgconv to-npy`.

    Each takes a Python value or the flag's own text: `size=(640, 480)` or `size="640x480"`.
    `orient=False` and `no_orient=True` both mean `--no-orient`.
    """

    color: str = "rgb"
    background: tuple[int, int, int] | None = None
    region: tuple[int, int, int, int] | None = None
    shorter: int | None = None
    size: tuple[int, int] | None = None
    fit: str = "stretch"
    crop_rounding: str = "even"
    filter: str = "bilinear"
    pass_order: str = "auto"
    pad_value: Numbers = (0.0,)
    dtype: str = "float32"
    input_range: tuple[float, float] | None = None
    range: tuple[float, float] | Literal["native"] | None = None
    mean: Numbers | None = None
    std: Numbers | None = None
    bias: "Numbers | BiasImage | None" = None
    quantize: tuple[float, int] | None = None
    layout: str = "nchw"
    pages: str = "first"
    page_range: str | None = None
    channels: str | None = None
    orient: bool = True
    icc: bool = False
    draft: bool = False

    def __init__(self, **given: Any) -> None:
        values = _parsed(given)
        values = _implied(values) | values
        values["layout"] = layouts.resolve(values["layout"], 5 if _has_planes(values) else 4)
        for field in fields(self):
            object.__setattr__(self, field.name, values.get(field.name, field.default))
        self._check()

    @classmethod
    def preset(cls, name: str, **overrides: Any) -> "Recipe":
        """A framework's preprocessing, with any field overridden."""
        return cls(**PRESETS[notation.word("--preset", name, tuple(PRESETS))].fields).replace(**overrides)

    @classmethod
    def like(cls, path: str | os.PathLike[str], **overrides: Any) -> "Recipe":
        """The recipe of an earlier output, a manifest or a Hugging Face `preprocessor_config.json`."""
        recipe: Recipe = _api("like").read_like(path).recipe
        return recipe.replace(**overrides)

    def replace(self, **overrides: Any) -> "Recipe":
        """This recipe with some fields changed, as flags change a preset. None changes nothing."""
        changes = _parsed(overrides)
        kept = self._differences()
        if self.shorter and self.size and "shorter" not in changes:
            if changes.get("fit", "crop") != "crop":
                del kept["shorter"]  # it belonged to the way of fitting that is being replaced
            elif "size" in changes:
                kept["shorter"] = max(1, self.shorter * max(changes["size"]) // max(self.size))
        if "shorter" in changes:
            kept.pop("fit", None)
        if "pages" in changes and self.layout in ("nhwc", "ndhwc"):
            kept["layout"] = "channels_last"
        return Recipe(**kept | changes)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The output numbers for black and white, or None where the stored numbers are kept."""
        if self.range is not None:
            return None if isinstance(self.range, str) else self.range
        if self.color == "index":
            return None
        if self.quantize or self.dtype in choices.FLOAT_DTYPES:
            return 0.0, 1.0
        return _FULL_RANGES.get(self.dtype)

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.bias is not None and not isinstance(self.bias, tuple):
            values["bias"] = self.bias.to_json()
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def flags(self) -> list[str]:
        """The `to-npy` arguments that spell this recipe out."""
        arguments = []
        for name, value in self._differences().items():
            if isinstance(value, bool):
                arguments.append(f"--{name}" if value else f"--no-{name}")
            else:
                arguments += ["--" + name.replace("_", "-"), _spelled(name, value)]
        return arguments

    def _differences(self) -> dict[str, Any]:
        """The fields that differ from what the others imply."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = {field.name: field.default for field in fields(self)} | _implied(values)
        return {name: value for name, value in values.items() if value != plain[name]}

    def _check(self) -> None:
        if self.fit != "stretch" and not self.size:
            raise UsageError(f"--fit {self.fit} needs a --size to fit into.")
        if self.quantize and self.dtype not in choices.INTEGER_DTYPES:
            raise UsageError("--quantize needs an integer type. Add --dtype int8 or --dtype uint8.")
        if (self.mean or self.std) and self.dtype.startswith("uint") and not self.quantize:
            raise UsageError(
                f"--mean and --std give negative numbers and fractions, which {self.dtype} cannot hold. "
                "Use a float --dtype, or add --quantize SCALE,ZERO."
            )
        if self.dtype == "int8" and self.std and max(self.std) < 1 and not (self.quantize or self.range):
            raise UsageError("this --std is for values in 0..1, but int8 spans -128..127. Add --quantize SCALE,ZERO.")
        if self.std and 0 in self.std:
            raise UsageError("--std cannot be 0: values are divided by it.")
        if self.color == "index" and (self.background or self.icc):
            raise UsageError("--color index keeps palette indices, so --background and --icc do not apply.")
        if self.pages == "depth" and not layouts.has_depth(self.layout) and self.layout != "flat":
            raise UsageError(f"--pages depth needs a D axis, which {self.layout} lacks. Use --layout ncdhw.")
        count = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "gray": 1, "index": 1}.get(self.color)
        if count and count > 1 and self.layout in ("nhw", "hw"):
            raise UsageError(f"--layout {self.layout} holds one channel. Add --color gray.")
        if count and self.pages != "channels":
            for name in ("mean", "std", "bias", "pad_value"):
                value = getattr(self, name)
                if isinstance(value, tuple) and len(value) not in (1, count):
                    raise UsageError(
                        f"--{name.replace('_', '-')} has {len(value)} numbers, but --color {self.color} "
                        f"has {count}. Give one number, or one per channel."
                    )


def _api(module: str) -> Any:
    """Methods that read files are fronts for the API, which lies above this layer. They find it when called."""
    return import_module(f"imgconv.api.{module}")


def _has_planes(values: dict[str, Any]) -> bool:
    return values.get("pages") in ("depth", "axes")


def _implied(values: dict[str, Any]) -> dict[str, Any]:
    """The defaults that depend on other fields."""
    own_channels = values.get("channels") or values.get("pages") in ("channels", "axes")
    return {
        "color": "native" if own_channels else "rgb",
        "fit": "crop" if values.get("shorter") and values.get("size") else "stretch",
        "layout": "ncdhw" if _has_planes(values) else "nchw",
    }


def _parsed(given: dict[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in given.items() if value is not None}
    if values.pop("no_orient", False):
        values["orient"] = False
    for name, value in values.items():
        if name not in _PARSERS:
            raise UsageError(f"a recipe has no field {name!r}. Its fields are {', '.join(_PARSERS)}.")
        values[name] = _PARSERS[name]("--" + name.replace("_", "-"), value)
    return values


def _spelled(name: str, value: Any) -> str:
    if name == "size":
        return str(value[0]) if value[0] == value[1] else f"{value[0]}x{value[1]}"
    if isinstance(value, tuple):
        return notation.spell(value, ":" if name.endswith("range") else ",")
    return str(value) if isinstance(value, str | int) else "BIAS.npy"


def _region(flag: str, value: Any) -> tuple[int, ...]:
    wanted = "X,Y,W,H in whole pixels, with W and H above 0"
    box = notation.integers(flag, value, wanted, (4,), least=0)
    if 0 in box[2:]:
        raise notation.refuse(flag, value, wanted)
    return box


def _pad_value(flag: str, value: Any) -> Numbers:
    wanted = "a number in 0..255, or one per channel"
    found = notation.numbers(flag, value, wanted)
    if not all(0 <= number <= 255 for number in found):
        raise notation.refuse(flag, value, wanted)
    return found


def _input_range(flag: str, value: Any) -> tuple[float, float]:
    wanted = "A:B with A below B, such as 0:4095"
    black, white = notation.span(flag, value, wanted)
    if black > white:
        raise notation.refuse(flag, value, wanted)
    return black, white


def _range(flag: str, value: Any) -> object:
    if isinstance(value, str) and value.strip().lower() == "native":
        return "native"
    return notation.span(flag, value, "LO:HI (such as 0:1 or -1:1) or native")


def _bias(flag: str, value: Any) -> object:
    from imgconv.recipe import bias

    return bias.parse(value)


def _switch(flag: str, value: Any) -> bool:
    if value not in (True, False):
        raise notation.refuse(flag, value, "True or False")
    return bool(value)


_PARSERS: dict[str, Callable[[str, Any], object]] = {
    "color": partial(notation.word, choices=choices.COLORS),
    "background": notation.color,
    "region": _region,
    "shorter": notation.integer,
    "size": notation.size,
    "fit": partial(notation.word, choices=choices.FITS),
    "crop_rounding": partial(notation.word, choices=choices.CROP_ROUNDINGS),
    "filter": partial(notation.word, choices=choices.FILTERS),
    "pass_order": partial(notation.word, choices=choices.PASS_ORDERS),
    "pad_value": _pad_value,
    "dtype": partial(notation.word, choices=choices.DTYPES),
    "input_range": _input_range,
    "range": _range,
    "mean": notation.numbers,
    "std": notation.numbers,
    "bias": _bias,
    "quantize": lambda flag, value: notation.quantization(value),
    "layout": partial(notation.word, choices=choices.LAYOUT_WORDS),
    "pages": partial(notation.word, choices=choices.PAGES),
    "page_range": notation.selection,
    "channels": notation.selection,
    "orient": _switch,
    "icc": _switch,
    "draft": _switch,
}
