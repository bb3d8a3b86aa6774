"""`--patch`: an image's samples, a row of neighbours at a time, so that a huge one is never held whole."""

from collections.abc import Callable, Iterator
from functools import partial

from imgconv.codecs.pages import Group, Planes, page_groups
from imgconv.core.page import Array, Page
from imgconv.core.threads import ordered_map
from imgconv.pipeline.samples import FULL_CHUNK, Sample
from imgconv.sources.cutter import Cutter
from imgconv.transform import windows
from imgconv.transform.levels import Levels
from imgconv.transform.percentiles import streamed_percentiles
from imgconv.transform.sample import Transform
from imgconv.transform.windows import Cut

SampleOf = Callable[[Group, list[Page], Cut, Levels | None, dict[str, int]], Sample]

ROW_BYTES = 1 << 25
"""About what one thread holds: the pixels of some neighbouring patches, and their samples."""
_OUTPUT_PIXEL_BYTES = 16
_TILE_ROWS = 512
_COUNTED_BY_VALUE = ("clipped", "saturated", "nan", "nonfinite")


def samples(
    cutter: Cutter,
    transform: Transform,
    sample_of: SampleOf,
    losses: dict[str, int],
    admit: Callable[[int], None],
    jobs: int,
) -> Iterator[Sample]:
    """The first come from this thread. A worker hands over after FULL_CHUNK bytes, and then `jobs` threads go on."""

    def convert(row: tuple[Group, Levels | None, list[Cut]]) -> tuple[list[Sample], dict[str, int]]:
        group, levels, cuts = row
        own: dict[str, int] = {}
        return [sample_of(group, cutter.pages(group.planes, cut, own), cut, levels, own) for cut in cuts], own

    def results() -> Iterator[tuple[list[Sample], dict[str, int]]]:
        made = 0
        while made <= FULL_CHUNK and (row := next(rows, None)):
            yield (result := convert(row))
            made += sum(sample.bytes for sample in result[0])
        yield from ordered_map(convert, rows, jobs) if made > FULL_CHUNK else ()

    file = cutter.file
    admit(ROW_BYTES + (0 if file.windowed else min(file.width * file.height, transform.max_pixels) * file.pixel_bytes))
    rows = _rows(cutter, transform, list(page_groups(file, transform.recipe, losses)), jobs)
    for made, own in results():
        for kind, count in own.items():
            losses[kind] = count + losses.get(kind, 0) * (kind in _COUNTED_BY_VALUE)
        yield from made


def _rows(
    cutter: Cutter, transform: Transform, images: list[Group], jobs: int
) -> Iterator[tuple[Group, Levels | None, list[Cut]]]:
    recipe = transform.recipe
    assert recipe.patch
    for group in images:
        size = cutter.size(group.planes[0][0])
        pixels = recipe.patch[0] * recipe.patch[1]
        output = recipe.fixed_size[0] * recipe.fixed_size[1] if recipe.fixed_size else pixels
        each = sum(map(len, group.planes)) * (pixels * cutter.file.pixel_bytes + output * _OUTPUT_PIXEL_BYTES)
        together = max(1, min(ROW_BYTES // each, transform.max_pixels // pixels))
        levels = _levels(cutter, transform, group, recipe.percentiles, jobs) if recipe.percentiles else None
        for cuts in windows.patches(size, recipe.region, recipe.patch, recipe.overlap, together):
            yield group, levels, cuts


def _levels(cutter: Cutter, transform: Transform, group: Group, percents: tuple[float, float], jobs: int) -> Levels:
    """The percentiles of the whole image. Pages that become channels each have their own."""
    size = cutter.size(group.planes[0][0])
    most = min(ROW_BYTES // 4 // cutter.file.pixel_bytes, transform.max_pixels)
    tiles = list(windows.tiles(size, transform.recipe.region, _TILE_ROWS, most))

    def measured(plane: tuple[int, ...], tile: Cut) -> Array:
        return transform.measured(cutter.pages((plane,), tile, {})[0])

    def strips(planes: Planes) -> Iterator[Array]:
        for plane in planes:
            yield from ordered_map(partial(measured, plane), tiles, jobs if len(tiles) > 4 * jobs else 1)

    apart = [(plane,) for plane in group.planes] if transform.recipe.pages == "channels" else [group.planes]
    return tuple(pair for planes in apart for pair in streamed_percentiles(partial(strips, planes), percents))
