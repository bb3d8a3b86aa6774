"""Finding the recipe that turns an image into a target: its geometry, then its colours and filter, then its values."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from imgconv.core import choices
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array, Page
from imgconv.diagnose.gap import Tolerance, distance
from imgconv.diagnose.measures import standardised
from imgconv.diagnose.recovery.geometries import Fields, all_geometries, likeness
from imgconv.diagnose.recovery.target import Preview, Target
from imgconv.diagnose.recovery.values import pad_value, value_fields
from imgconv.recipe import Recipe
from imgconv.recipe.filters import FILTERS
from imgconv.recipe.presets import PRESETS
from imgconv.transform.geometry import place
from imgconv.transform.resamplers import resampler_of
from imgconv.transform.sample import Transform

_SHORTLIST = 6
_FINALISTS = 3
_COLORS = {1: ["gray"], 3: ["rgb", "bgr"], 4: ["rgba", "bgra"]}


class Recovered(NamedTuple):
    recipe: Recipe
    preset: str | None
    values: Array
    """What the recipe gives, flat."""
    error: float
    """The mean distance from the target."""
    is_accepted: bool

    def flags(self) -> list[str]:
        if self.preset is None:
            return self.recipe.flags()
        flags, plain = ["--preset", self.preset], Recipe.preset(self.preset)
        if self.recipe.size != plain.size:
            flags += Recipe(size=self.recipe.size).flags()
        if self.recipe.layout != plain.layout:
            flags += ["--layout", self.recipe.layout]
        return flags


class Search:
    def __init__(self, pages: dict[bool, Page], target: Target, tolerance: Tolerance) -> None:
        """`pages[True]` is the upright image, and `pages[False]` the stored one if that differs."""
        self.pages, self.target, self.tolerance = pages, target, tolerance

    def nearest(self, known: list[Recipe]) -> Recovered | None:
        """The first recipe that is within the tolerance, or else the nearest. `known` ones are tried first."""
        noise = 1e-6 * float(np.nan_to_num(self.target.probe.std()))
        best = None
        for recipe, preset in chain(((recipe, None) for recipe in known), self._presets(), self._searched()):
            tried = self._tried(recipe, preset)
            if tried and tried.is_accepted:
                return tried
            # Plainer recipes come first, and rounding noise is no reason to prefer a later one.
            if tried and (best is None or tried.error < 0.9 * best.error - noise):
                best = tried
        return best and next(self._other_arithmetic(best, 10 * noise), best)

    def _tried(self, recipe: Recipe, preset: str | None = None) -> Recovered | None:
        try:
            values = Transform(recipe).sample([self._page(recipe.orient)], {})[0].reshape(-1)
        except ImgconvError:
            return None
        wanted = self.target.values
        if values.size != wanted.size:
            return None
        errors = distance(values, wanted)
        is_accepted = bool((errors <= np.nan_to_num(self.tolerance.allowed(wanted))).all())
        return Recovered(recipe, preset, values, float(np.minimum(errors, 1e30).mean()), is_accepted)

    def _page(self, orient: bool) -> Page:
        return self.pages.get(orient, self.pages[True])

    def _other_arithmetic(self, near: Recovered, noise: float) -> Iterator[Recovered]:
        """Libraries differ in the last bit, and in how a quantised half is rounded."""
        if near.error <= (0.1 if near.recipe.quantize else noise):
            for arithmetic, rounding in product(choices.ARITHMETICS, choices.ROUNDINGS):
                with suppress(ImgconvError):
                    tried = self._tried(near.recipe.replace(arithmetic=arithmetic, rounding=rounding))
                    if tried and tried.is_accepted:
                        yield tried

    def _presets(self) -> Iterator[tuple[Recipe, str]]:
        for name in PRESETS:
            with suppress(ImgconvError):
                recipe = Recipe.preset(name, layout=self.target.layout)
                if recipe.dtype == self.target.dtype:
                    yield recipe.replace(size=self.target.size) if recipe.size else recipe, name

    def _searched(self) -> Iterator[tuple[Recipe, None]]:
        colored = self._best([fields | color for fields in self._geometries() for color in self._colors()], 4)
        filtered = [fields | filter for _, fields in colored for filter in self._filters(fields)]
        wanted = self.target.planes.reshape(len(self.target.planes), -1)
        for misfit, fields in self._best(filtered, _FINALISTS):
            stored, inside = self._stored(fields)
            for values in value_fields(stored[:, inside], wanted[:, inside], self.pages[True].white, misfit):
                with suppress(ImgconvError):
                    recipe = Recipe(**fields, **values, layout=self.target.layout, dtype=self.target.dtype)
                    for padded in [recipe] if inside.all() else self._paddings(recipe, wanted[:, ~inside]):
                        yield padded, None

    def _geometries(self) -> list[Fields]:
        """The few under which the picture lines up best. Of those that place it alike, the plainest."""
        scored = []
        for orient, page in self.pages.items():
            preview, seen = Preview(page, self.target.size), set()
            for fields, rounding in product(all_geometries(self.target, preview), choices.CROP_ROUNDINGS):
                fields = fields | {"crop_rounding": rounding, "orient": orient}
                if (placement := place(page.size, Recipe(**fields))) not in seen:
                    seen.add(placement)
                    scored.append((likeness(self.target, preview, fields), fields))
        best = sorted(scored, key=lambda entry: -entry[0])[:_SHORTLIST]
        return [entry[1] for entry in scored if entry in best]

    def _colors(self) -> list[Fields]:
        channels = len(self.target.planes)
        backgrounds = [None, "white", "black"] if self.pages[True].alpha and channels in (1, 3) else [None]
        colors = _COLORS.get(channels, ["native"])
        return [{"color": color, "background": background} for background, color in product(backgrounds, colors)]

    def _filters(self, fields: Fields) -> Iterator[Fields]:
        source = self._page(fields["orient"]).size
        is_scaled = place(source, Recipe(**fields)).scale != (1, 1)
        for name in FILTERS if is_scaled else list(FILTERS)[:1]:
            for order in choices.PASS_ORDERS[: 2 if is_scaled and resampler_of(name).follows_pass_order else 1]:
                yield {"filter": name, "pass_order": order}
        if is_scaled and self.target.is_between_levels:
            yield from ({"filter": name, "float_resize": True} for name in FILTERS)

    def _best(self, candidates: list[Fields], most: int) -> list[tuple[float, Fields]]:
        """With their misfits, the least first. Of two that fit alike, the earlier wins."""
        scored = [(round(self._misfit(fields), 9), fields) for fields in candidates]
        return sorted((entry for entry in scored if entry[0] < np.inf), key=lambda entry: entry[0])[:most]

    def _stored(self, fields: Fields) -> tuple[Array, Array]:
        """The image's own numbers after colour and geometry, as channels x pixels, and which are not padding."""
        page, recipe = self._page(fields["orient"]), Recipe(**fields, range="native")
        stored = Transform(recipe).sample([page], {})[0]
        placement = place(page.size, recipe)
        # Padding that was scaled with the picture has bled into it.
        blur = 4 if placement.frame else 0
        left, top, right, bottom = map(round, placement.visible)
        inside = np.zeros(stored.shape[1:], bool)
        inside[top + blur : bottom - blur, left + blur : right - blur] = True
        return stored.reshape(len(stored), -1), inside.reshape(-1)

    def _misfit(self, fields: Fields) -> float:
        """The share of the target's variance that a straight line per channel leaves unexplained."""
        try:
            stored, inside = self._stored(fields)
        except ImgconvError:
            return np.inf
        planes = self.target.planes
        if stored.shape != (len(planes), planes[0].size) or not inside.any():
            return np.inf
        points = np.flatnonzero(inside)[:: int(inside.sum()) // 20_000 | 1]
        ours = standardised(stored[:, points])
        theirs = standardised(planes[(slice(None), *np.divmod(points, planes.shape[2]))])
        rest = theirs - ours * np.vecdot(ours, theirs)[:, None]
        return float(np.mean(np.vecdot(rest, rest)))

    def _paddings(self, recipe: Recipe, padding: Array) -> Iterator[Recipe]:
        """With the colour that the padding has. Zeros may instead have been added after the values step."""
        yield recipe.replace(pad_value=pad_value(recipe, padding))
        if recipe.anchor == "top-left" and not recipe.square and not padding.any():
            kept = {name: value for name, value in recipe.to_json().items() if name not in ("size", "fit", "anchor")}
            scaled = place(self._page(recipe.orient).size, recipe).scaled
            for scaling in ({"longer": max(scaled), "resize": None}, {"resize": scaled}):
                yield Recipe(**kept | scaling | {"pad_to": recipe.size})
