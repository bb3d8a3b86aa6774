"""Images to tensors and back. The public names load on first use, so the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from imgconv.api.convert import convert
    from imgconv.api.diff import Difference, diff
    from imgconv.api.grid import grid
    from imgconv.api.inspect import Inspection, inspect
    from imgconv.api.load import load
    from imgconv.api.onehot import onehot
    from imgconv.api.open import open as open
    from imgconv.api.to_images import to_images
    from imgconv.api.write_grid import Drawn, write_grid
    from imgconv.api.write_images import Written, write_images
    from imgconv.core.errors import ImgconvError
    from imgconv.pipeline.report import Report
    from imgconv.recipe import Recipe
    from imgconv.transform.deconv import deconv_output_length

__all__ = [
    "Difference",
    "Drawn",
    "ImgconvError",
    "Inspection",
    "Recipe",
    "Report",
    "Written",
    "convert",
    "deconv_output_length",
    "diff",
    "grid",
    "inspect",
    "load",
    "onehot",
    "to_images",
    "write_grid",
    "write_images",
]

_HOMES = {
    "Difference": "api.diff",
    "Drawn": "api.write_grid",
    "ImgconvError": "core.errors",
    "Inspection": "api.inspect",
    "Recipe": "recipe",
    "Report": "pipeline.report",
    "Written": "api.write_images",
    "deconv_output_length": "transform.deconv",
}


def __getattr__(name: str) -> object:
    if name not in (*__all__, "open"):  # `open` stays out of __all__, so that a star import does not hide the builtin
        raise AttributeError(f"module 'imgconv' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"imgconv.{_HOMES.get(name, f'api.{name}')}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "open", "__version__"]
