"""One file for each library's way of resizing. recipe/filters.py is their table."""

from functools import cache
from importlib import import_module

from imgconv.recipe.filters import FILTERS
from imgconv.transform.resamplers.base import Resampler


@cache
def resampler_of(filter: str) -> Resampler:
    module, name = FILTERS[filter].split(".")
    resampler: Resampler = getattr(import_module(f"{__name__}.{module}"), name)
    return resampler
