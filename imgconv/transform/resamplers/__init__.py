"""One file for each library's way of resizing. recipe/filters.py is their table."""

from functools import cache
from pkgutil import resolve_name

from imgconv.recipe.filters import FILTERS
from imgconv.transform.resamplers.base import Resampler


@cache
def resampler_of(filter: str) -> Resampler:
    resampler: Resampler = resolve_name(f"{__name__}.{FILTERS[filter]}")
    return resampler
