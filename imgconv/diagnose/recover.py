"""Finding the recipe that turns an image into a given sample: its geometry first, then its values."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from imgconv.core import choices
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array, Page
from imgconv.diagnose.alignment import standardised
from imgconv.diagnose.compare import distance
from imgconv.diagnose.snapping import value_fields
from imgconv.recipe import Recipe
from imgconv.recipe.presets import PRESETS
from imgconv.transform import geometry
from imgconv.transform.resize import auto_order_is_vertical
from imgconv.transform.sample import Transform
from imgconv.view.axes import Frames

Fields = dict[str, Any]

_SHORTLIST = 4
_POINTS = 6000
_MOST_SCANNED = 400


class Recovered(NamedTuple):
    recipe: Recipe
    preset: str | None
    result: Array
    """What the recipe gives, flat."""
    error: float
    within: bool = False
    """Whether every value is within the tolerance."""

    def flags(self) -> list[str]:
        if self.preset is None:
            return self.recipe.flags()
        plain = Recipe.preset(self.preset)
        changed = [name for name in ("size", "layout") if getattr(self.recipe, name) != getattr(plain, name)]
        return [
            "--preset",
            self.preset,
            *(
                word
                for name in changed
                for word in Recipe(**{name: getattr(self.recipe, name)}).flags() or ["--layout", "nchw"]
            ),
        ]


class Search:
    def __init__(self, pages: dict[bool, Page], frames: Frames, sample: int) -> None:
        """`pages[True]` is the upright image, and `pages[False]` the stored one if that differs."""
        self.pages, self.sample = pages, sample
        self.frames, self.wanted = frames, frames.raw(sample)
        self.target = frames.planes(sample)[:, 0]
        self.size = (frames.image.width, frames.image.height)
        dtype = frames.tensor.dtype.name
        self.fixed = {"layout": frames.layout, "dtype": dtype if dtype in choices.DTYPES else "native"}
        count = self.size[0] * self.size[1]
        self.points = np.arange(count) if count <= _POINTS else np.random.default_rng(0).integers(count, size=_POINTS)
        self.probe = self.target.reshape(len(self.target), -1)[:, self.points].astype(np.float64)
        self.spread = float(np.nan_to_num(self.probe.std()))

    def confirm(self, recipe: Recipe, preset: str | None = None) -> Recovered | None:
        try:
            result = Transform(recipe).sample([self.pages[recipe.orient]], {})[0].reshape(-1)
        except ImgconvError:
            return None
        if result.size != self.wanted.size:
            return None
        return Recovered(recipe, preset, result, float(np.minimum(distance(result, self.wanted), 1e30).mean()))

    def presets(self) -> Iterator[Recovered | None]:
        for name in PRESETS:
            with suppress(ImgconvError):
                recipe = Recipe.preset(name, layout=self.frames.layout)
                if recipe.dtype == self.fixed["dtype"]:
                    yield self.confirm(recipe.replace(size=self.size) if recipe.size else recipe, name)

    def likeness(self) -> float:
        """A quick measure of whether this sample shows the image at all."""
        return max(
            self._score(self.pages[True], {"size": self.size, "fit": fit}) for fit in ("stretch", "cover", "pad")
        )

    def resemblance(self, found: Recovered) -> float:
        return abs(float(np.vdot(standardised(found.result), standardised(self.wanted))))

    def searched(self) -> Iterator[Recovered | None]:
        scored = [(self._misfit(fields), order, fields) for order, fields in enumerate(self._variants())]
        for misfit, _, fields in sorted(scored, key=lambda entry: (round(entry[0], 9), entry[1]))[:3]:
            if misfit < np.inf:
                stored, inside = self._stored(fields)
                page = self.pages[fields["orient"]]
                target = self.target.reshape(len(stored), -1)
                for values in value_fields(stored[:, inside], target[:, inside], page.white):
                    with suppress(ImgconvError):
                        recipe = Recipe(**fields, **values, **self.fixed)
                        yield self.confirm(
                            recipe if inside.all() else self._padded(recipe, stored, target, inside, page)
                        )

    def _geometries(self) -> list[Fields]:
        """The few ways of fitting under which the picture lines up best, whatever its filter and values."""
        scored = []
        for orient, page in self.pages.items():
            plain: list[Fields] = [{"size": self.size, "fit": fit} for fit in choices.FITS]
            if page.size == self.size:
                plain.insert(0, {})
            scored += [(self._score(page, fields), fields | {"orient": orient}) for fields in plain]
            least, short = min(self.size), min(page.size)
            small = page
            if short > 3 * max(self.size):  # hundreds of sizes are tried, so start from a smaller copy
                placement = geometry.place(page.size, Recipe(shorter=3 * max(self.size)))
                small = geometry.scale_and_crop(page, placement, "bilinear", "auto")

            def scan(sides: range, page: Page = page, small: Page = small) -> list[tuple[float, int]]:
                return sorted(
                    ((self._score(page, {"size": self.size, "shorter": side}, small), side) for side in sides),
                    reverse=True,
                )

            sides = range(max(1, least * 3 // 4), 5 * max(self.size) // 2 + 2)
            step = len(sides) // _MOST_SCANNED + 1
            best = scan(sides[::step])[0][1]
            for score, side in scan(range(max(1, best - step - 1), best + step + 2))[:3]:
                scored.append((score - 1e-9, {"size": self.size, "shorter": side, "orient": orient}))
        return [fields for _, fields in sorted(scored, key=lambda entry: -round(entry[0], 10))[:_SHORTLIST]]

    def _score(self, page: Page, fields: Fields, small: Page | None = None) -> float:
        placement = geometry.place(page.size, Recipe(**fields))
        if placement.scaled[0] * placement.scaled[1] > choices.MAX_PIXELS:
            return -1.0
        opaque = small or page
        pixels = geometry.scale_and_crop(opaque.holding(opaque.pixels, False), placement, "bilinear", "auto").pixels
        rows, columns = (
            self.points // self.size[0] - placement.corner[1],
            self.points % self.size[0] - placement.corner[0],
        )
        inside = (rows >= 0) & (rows < pixels.shape[0]) & (columns >= 0) & (columns < pixels.shape[1])
        padding = self.probe[0, ~inside]
        if not inside.any() or (padding.size and np.mean(padding == np.median(padding)) < 0.8):
            return -1.0
        ours = standardised(pixels[rows[inside], columns[inside]].T)
        return float(np.abs(ours @ standardised(self.probe[:, inside]).T).max(axis=0).mean())

    def _variants(self) -> Iterator[Fields]:
        """In order of plainness, so that of two that fit alike the plainer wins."""
        page = self.pages[True]
        colors = {1: ["gray"], 3: ["rgb", "bgr"], 4: ["rgba", "bgra"]}.get(len(self.target), ["native"])
        backgrounds = [None, "white", "black"] if page.alpha and len(self.target) in (1, 3) else [None]
        for fields in self._geometries():
            seen = set()
            for rounding in choices.CROP_ROUNDINGS:
                placement = geometry.place(self.pages[fields["orient"]].size, Recipe(**fields, crop_rounding=rounding))
                if placement in seen:
                    continue
                seen.add(placement)
                source = self.pages[fields["orient"]].size
                filters = choices.FILTERS if placement.scaled != source else choices.FILTERS[:1]
                order_matters = auto_order_is_vertical(source, placement.scaled)
                for filter, order, background, color in product(
                    filters, choices.PASS_ORDERS[: 1 + order_matters], backgrounds, colors
                ):
                    yield fields | {
                        "crop_rounding": rounding,
                        "filter": filter,
                        "pass_order": order,
                        "background": background,
                        "color": color,
                    }

    def _stored(self, fields: Fields) -> tuple[Array, Array]:
        """The image's own numbers after colour and geometry, as channels x pixels, and which are not padding."""
        page = self.pages[fields["orient"]]
        transform = Transform(Recipe(**fields, range="native"))
        stored = transform.sample([page], {})[0]
        placement = transform.placement(page.size)
        inside = np.zeros(stored.shape[1:], bool)
        (left, top), (width, height) = placement.corner, placement.box[2:]
        inside[top : top + height, left : left + width] = True
        return stored.reshape(len(stored), -1), inside.reshape(-1)

    def _misfit(self, fields: Fields) -> float:
        """The share of the sample that a straight line per channel leaves unexplained."""
        try:
            stored, inside = self._stored(fields)
        except ImgconvError:
            return np.inf
        if stored.shape != (len(self.target), self.target[0].size):
            return np.inf
        step = int(inside.sum()) // 60_000 | 1
        ours = standardised(stored[:, inside][:, ::step])
        theirs = standardised(self.target.reshape(len(stored), -1)[:, inside][:, ::step])
        rest = theirs - ours * np.vecdot(ours, theirs)[:, None]
        return float(np.mean(np.vecdot(rest, rest)))

    def _padded(self, recipe: Recipe, stored: Array, target: Array, inside: Array, page: Page) -> Recipe:
        """The recipe with the pad value whose result is nearest the padding's."""
        ramp = Page.of(np.broadcast_to(np.arange(256, dtype=np.uint8)[None, :, None], (1, 256, len(stored))), False)
        keys = ("range", "mean", "std", "quantize", "dtype")
        values = Recipe(color="native", **{key: getattr(recipe, key) for key in keys})
        table = Transform(values).sample([ramp], {})[0][:, 0].astype(np.float64)
        padding = np.median(target[:, ~inside].astype(np.float64), axis=1)
        levels = np.abs(table - padding[:, None]).argmin(axis=1).tolist()
        return recipe.replace(pad_value=levels[0] if len(set(levels)) == 1 else levels)


def recover(searches: Iterable[Search], atol: float, rtol: float) -> tuple[Search, Recovered | None]:
    """Of the samples or readings to search, the likeliest, with the recipe that gives it or comes nearest."""
    best = None
    with np.errstate(all="ignore"):
        search = max(searches, key=lambda search: round(search.likeness(), 3))
        for found in chain(search.presets(), search.searched()):
            if (
                found
                and (
                    distance(found.result, search.wanted)
                    <= atol + rtol * np.abs(np.nan_to_num(search.wanted.astype(np.float64)))
                ).all()
            ):
                return search, found._replace(within=True)
            # Plainer recipes come first, and rounding noise is no reason to prefer a later one.
            if found and (best is None or found.error < 0.9 * best.error - 1e-6 * search.spread):
                best = found
    return search, best
