"""Taking a recipe's value steps back, so that a tensor can be shown or compared as a picture."""

from typing import Any, NamedTuple

import numpy as np

from imgconv.core.layouts import ImageShape
from imgconv.core.page import Array
from imgconv.recipe import Recipe
from imgconv.transform.values import bias_field


class Normalisation(NamedTuple):
    """The steps that follow `--range`. Each of the first three is one number or one per channel."""

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    bias: tuple[float, ...] | Array | None = None
    """It may also be C x D x H x W."""
    quantize: tuple[float, int] | None = None

    @classmethod
    def of(cls, recipe: Recipe, image: ImageShape) -> "Normalisation":
        """Its std includes `--divisor`."""
        std = tuple(np.multiply(recipe.std or 1.0, recipe.divisor).tolist()) if recipe.divisor else recipe.std
        field = bias_field(recipe, image)
        bias: Any = recipe.bias if field is None else np.moveaxis(field, -1, 0).reshape(image)
        return cls(recipe.mean, std, bias, recipe.quantize)

    def undo(self, planes: Array, dtype: Any = np.float32) -> Array:
        """A new C x D x H x W array in the units of the recipe's `bounds`."""
        values = planes.astype(dtype, order="C")
        if self.quantize:
            values -= self.quantize[1]
            values *= self.quantize[0]
        for numbers, step in ((self.bias, np.subtract), (self.std, np.multiply), (self.mean, np.add)):
            if numbers is not None:
                operand = np.asarray(numbers, dtype)
                step(values, operand if operand.ndim == 4 else operand.reshape(-1, 1, 1, 1), out=values)
        return values
