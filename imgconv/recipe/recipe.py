"""The whole description of image -> tensor."""

import os
from collections.abc import Mapping
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from imgconv.core import choices, layouts, notation
from imgconv.core.errors import UsageError
from imgconv.core.layouts import ImageShape
from imgconv.recipe.checks import SCALINGS, check
from imgconv.recipe.fields import DEFAULTS, FLAGS, Fields
from imgconv.recipe.flag import flag_name
from imgconv.recipe.parsers import Span
from imgconv.recipe.presets import PRESETS
from imgconv.recipe.sizing import Size

if TYPE_CHECKING:
    from imgconv.core.page import Array

_FULL_RANGES = {"uint8": (0.0, 255.0), "uint16": (0.0, 65535.0), "int8": (-128.0, 127.0)}
_SCALING = (*SCALINGS, "sizing", "multiple_rounding")
# A way of scaling that is given in `replace`, and the fields of the other ways, which it displaces.
_DISPLACES = {
    "shorter": ("resize", "area"),
    "longer": ("resize", "area"),
    "resize": ("shorter", "longer", "area"),
    "area": ("shorter", "longer", "resize", "sizing", "multiple_rounding"),
}


class Recipe(Fields):
    """How an image becomes a tensor. Fields are named after the flags of `imgconv to-npy`.

    Each takes a Python value or the flag's own text: `size=(640, 480)` or `size="640x480"`.
    `orient=False` and `no_orient=True` both mean `--no-orient`.
    """

    if not TYPE_CHECKING:  # type checkers and help() see the signature that `Fields` generates

        @wraps(Fields.__init__)
        def __init__(self, **given):
            values = _parsed(given)
            values = DEFAULTS | _implied(values) | values
            values["layout"] = layouts.resolve(values["layout"], 5 if _has_planes(values) else 4)
            super().__init__(**values)
            check(self)

    @classmethod
    def preset(cls, name: str, **overrides: Any) -> "Recipe":
        """A framework's preprocessing, with any field overridden."""
        return cls(**PRESETS[notation.word("--preset", name, tuple(PRESETS))].fields).replace(**overrides)

    @classmethod
    def like(
        cls, path: str | os.PathLike[str] | Mapping[str, Any], *, backend: str | None = None, **overrides: Any
    ) -> "Recipe":
        """The recipe of an earlier output or of a model, with any field overridden.

        `path` is an output, a manifest, a model's config or folder, `hf:OWNER/NAME[@REVISION]`, or a config as a
        dict. `backend` is `pil` or `torchvision`: whose arithmetic a transformers config follows.
        """
        recipe: Recipe = _api("like").resolve_recipe(like=path, backend=backend, **overrides).recipe
        return recipe

    def __call__(self, image: Any) -> "Array":
        """One image's tensor without N, so that a recipe can stand where a dataset takes a transform."""
        tensor: Array = _api("load").load(image, self)
        if not layouts.has_batch_axis(self.layout):
            return tensor
        if len(tensor) > 1:
            raise UsageError(f"a recipe's call gives one sample, but this is {len(tensor)}. Use imgconv.load.")
        return tensor.reshape(tensor.shape[1:])

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{name}={value!r}' for name, value in self._differences().items())})"

    def replace(self, **overrides: Any) -> "Recipe":
        """This recipe with some fields changed, as flags change a preset. None changes nothing."""
        changes = _parsed(overrides)
        kept = self._differences()
        if rescalings := [name for name in _DISPLACES if name in changes]:
            displaced = {other for name in rescalings for other in _DISPLACES[name] if other in kept}
            kept = _without(kept, "fit", *displaced, *(["sizing"] if displaced else []))
        elif self.size and changes.get("fit", "crop") != "crop":
            kept = _without(kept, *_SCALING)  # it belonged to the way of fitting that is replaced
        elif self._keeps_whole_image and "size" in changes and changes.get("fit") != "crop":
            kept = _without(kept, *_SCALING, "pad_to", "pad_multiple")
        elif self.size and "size" in changes:
            kept |= self._scaled_with(max(changes["size"]), max(self.size))
        if "pages" in changes and self.layout in ("nhwc", "ndhwc"):
            kept["layout"] = "channels_last"
        return Recipe(**kept | changes)

    @property
    def bounds(self) -> Span | None:
        """The output numbers for black and white, or None where the stored numbers are kept."""
        if self.range is not None:
            return None if isinstance(self.range, str) else self.range
        if self.color == "index":
            return None
        if self.quantize or self.dtype in choices.FLOAT_DTYPES:
            return 0.0, 1.0
        return _FULL_RANGES.get(self.dtype)

    @property
    def levels(self) -> tuple[Span, ...] | None:
        """Black and white where `input_range` gives them as numbers: one pair, or one per channel."""
        given: Any = self.input_range
        if given is None or isinstance(given, str):
            return None
        return tuple(given) if isinstance(given[0], tuple) else (given,)

    @property
    def percentiles(self) -> Span | None:
        """The ranks of black and white, where `input_range` gives them as percentiles."""
        if not isinstance(self.input_range, str) or self.input_range == "window":
            return None
        return notation.span("--input-range", self.input_range.replace("p", ""))

    @property
    def scales_first(self) -> bool:
        """Whether an image is scaled before it is fitted to `size`."""
        return any(getattr(self, name) for name in SCALINGS)

    @property
    def fixed_size(self) -> Size | None:
        """The width and height of every sample, or None where they depend on the image."""
        if self.pad_to or not (self.pad_multiple or self.scales_first):
            return self.pad_to or self.size or self.patch
        return None if self.pad_multiple else self.size

    def sample_shape(self, image: ImageShape) -> tuple[int, ...]:
        """The array shape of a sample that holds such an image, without the N axis."""
        return self.patchify.shape(image) if self.patchify else layouts.sample_shape(self.layout, image)

    def to_json(self) -> dict[str, Any]:
        """Every field as plain data, as a manifest holds it."""
        return {name: _plain(getattr(self, name)) for name in FLAGS}

    def flags(self) -> list[str]:
        """The `to-npy` arguments that spell this recipe out."""
        arguments = []
        for name, value in self._differences().items():
            if isinstance(value, bool):
                arguments.append(flag_name(name if value else f"no_{name}"))
            else:
                arguments += [flag_name(name), _spelled(value, FLAGS[name].metavar or "")]
        return arguments

    def _differences(self) -> dict[str, Any]:
        """The fields that differ from what the others imply."""
        values = {name: getattr(self, name) for name in FLAGS}
        plain = DEFAULTS | _implied(values)
        return {name: value for name, value in values.items() if value != plain[name]}

    @property
    def _keeps_whole_image(self) -> bool:
        """Whether its scaling is a model's way to a size, as DETR's is, and not the step before a crop."""
        return not self.size and bool(self.longer or self.area or self.sizing or self.multiple)

    def _scaled_with(self, new: int, old: int) -> dict[str, Any]:
        """The scaling before a crop, changed in proportion to the crop."""
        lengths = {name: getattr(self, name) for name in ("shorter", "longer")}
        scaled: dict[str, Any] = {name: max(1, length * new // old) for name, length in lengths.items() if length}
        if self.resize:
            scaled["resize"] = [max(1, side * new // old) for side in self.resize]
        return scaled


def _api(module: str) -> Any:
    """Methods that read files are fronts for the API, which lies above this layer. They find it when called."""
    return import_module(f"imgconv.api.{module}")


def _without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _has_planes(values: dict[str, Any]) -> bool:
    return values.get("pages") in ("depth", "axes")


def _implied(values: dict[str, Any]) -> dict[str, Any]:
    """The defaults that depend on other fields."""
    own_channels = values.get("channels") or values.get("pages") in ("channels", "axes")
    return {
        "color": "native" if own_channels else "rgb",
        "fit": "crop" if values.get("size") and any(map(values.get, SCALINGS)) else "stretch",
        "layout": layouts.ROWS if values.get("patchify") else "ncdhw" if _has_planes(values) else "nchw",
    }


def _parsed(given: dict[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in given.items() if value is not None}
    if values.pop("no_orient", False):
        values["orient"] = False
    for name, value in values.items():
        if name not in FLAGS:
            raise UsageError(f"a recipe has no field {name!r}. Its fields are {', '.join(FLAGS)}.")
        values[name] = FLAGS[name].parse(flag_name(name), value)
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return value.to_json() if hasattr(value, "to_json") else value


def _spelled(value: Any, metavar: str) -> str:
    """A value as its flag takes it. The flag's placeholder, such as WxH or LO:HI, shows the separator."""
    if metavar == "WxH":
        return str(value[0]) if value[0] == value[1] else f"{value[0]}x{value[1]}"
    if isinstance(value, tuple) and isinstance(value[0], tuple):
        return ",".join(_spelled(pair, metavar) for pair in value)
    if isinstance(value, tuple | float):
        return notation.spell(value if isinstance(value, tuple) else [value], ":" if ":" in metavar else ",")
    return str(value) if isinstance(value, str | int) else "BIAS.npy"
