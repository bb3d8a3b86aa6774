"""The description of image -> tensor: its fields, presets and models' configs."""

from imgconv.recipe.recipe import Recipe

__all__ = ["Recipe"]
