"""`imgconv.diff`: whether two tensors agree and why not, or which flags turn an image into a tensor."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.images import open_image
from imgconv.codecs.pages import read_page
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import open_arrays
from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, UsageError, counted, listed
from imgconv.core.layouts import ImageShape
from imgconv.core.page import Page
from imgconv.core.text import PathLike
from imgconv.diagnose.compare import compare, distance
from imgconv.diagnose.diagnosis import MAX_SAMPLE, diagnose
from imgconv.diagnose.recover import Search, recover
from imgconv.view.axes import Frames, find_axes
from imgconv.view.options import ViewOptions
from imgconv.view.pictures import format_of, save
from imgconv.view.reading import Reading, is_path
from imgconv.view.viewer import Tally, Viewer

_A_FLAGS = ("shape", "dtype", "key", "quantize", "layout", "offset", "row_stride", "byte_order")
_MOST_SEARCHED = 256
_CONTAINERS = (".npz", ".safetensors", ".index.json")


@dataclass
class Difference:
    """The fields of `imgconv diff --json`."""

    equal: bool
    max_abs: float | None = None
    """Over the positions where both are finite. None where the shapes differ."""
    causes: list[str] = field(default_factory=list)
    explanations: list[str] = field(default_factory=list)
    """For each cause, what happened and the fix."""
    mean_abs: float | None = None
    differing: int | None = None
    total: int = 0
    first: tuple[int, ...] | None = None
    worst: tuple[int, ...] | None = None
    samples: list[int] = field(default_factory=list)
    """The samples that differ, where there are several."""
    shapes: list[tuple[int, ...]] = field(default_factory=list)
    dtypes: list[str] = field(default_factory=list)
    flags: list[str] | None = None
    """For an image and a tensor: the `to-npy` arguments that reproduce the tensor, or come nearest."""
    notes: list[str] = field(default_factory=list)


def diff(
    a: Any, b: Any, *, atol: float = 0, rtol: float = 0, output: PathLike | None = None, **reading: Any
) -> Difference:
    """Compare two arrays or tensor files, or an image and a tensor. Values differ past `atol + rtol * |b|`.

    The other keywords are the reading flags. shape, dtype, key, quantize, offset, row_stride and byte_order
    describe B, and a_shape and so on describe A. `output` saves A, B and a heat map as a picture.
    """
    tolerances = [
        notation.numbers(flag, value, "a number from 0 up", (1,))[0]
        for flag, value in (("--atol", atol), ("--rtol", rtol))
    ]
    if min(tolerances) < 0:
        raise UsageError("--atol and --rtol cannot be negative.")
    if output is not None:
        format_of(output)
    if all(is_path(side) and side == "-" for side in (a, b)):
        raise UsageError("stdin (-) can be read only once.")
    own = {name: reading.pop(f"a_{name}", None) for name in _A_FLAGS}
    how_b = Reading.parse(**reading)
    how_a = Reading.parse(**reading | own)
    images = [_is_image(side, how) for side, how in ((a, how_a), (b, how_b))]
    flags = None
    if images[0] == images[1]:
        one, other = (_image_tensor(a), _image_tensor(b)) if images[0] else _both(a, how_a, b, how_b)
        views = (
            [ViewOptions(layout="nhwc" if len(side.shape) == 4 else None) for side in (one, other)]
            if images[0]
            else [how_a.view, how_b.view]
        )
        frames = [_frames(one, views[0]), _frames(other, views[1])]
        if one.shape == other.shape:  # one reading of the axes serves both, and a guess gives way
            lead = next((side for side in frames if not side.guessed), frames[0])
            frames = [
                own_frames if not own_frames.guessed else replace(lead, tensor=own_frames.tensor)
                for own_frames in frames
            ]
        if select := how_b.view.select:
            frames = [
                side.selected(notation.select("--select", select, side.count, "samples")) if side.count > 1 else side
                for side in frames
            ]
        notes = [*one.notes, *other.notes]
    else:
        image, tensor = (a, b) if images[0] else (b, a)
        how = how_b if images[0] or not any(own.values()) else how_a
        frames, flags, notes = _reproduced(image, how.tensor(tensor, "the tensor"), how.view, *tolerances)
    found = _compared(frames[0], frames[1], *tolerances)
    found.flags, found.notes = flags, notes + found.notes
    if not (how_a.key or how_b.key):
        for agrees, note in _other_arrays(a, b, [side.tensor.name for side in frames], *tolerances):
            found.equal = found.equal and agrees
            found.notes.append(note)
    if output is not None:
        _draw(frames[0], frames[1], how_b.view, found, output, [side for side in (a, b) if is_path(side)])
    return found


def _is_image(source: Any, how: Reading) -> bool:
    return how.is_image(source) or type(source).__module__.startswith("PIL.")


def _image_tensor(source: Any) -> Tensor:
    """Every page, stacked or, where they differ in shape, end to end."""
    with _opened(source) as (file, name):
        pages = [read_page(file, index, Wanted(), {}).pixels for index in range(file.pages)]
    if len({page.shape for page in pages}) == 1:
        return Tensor.of(np.stack(pages), name)
    note = f"the pages of {name} differ in shape ({listed([page.shape for page in pages])}), so they count as one row"
    return replace(Tensor.of(np.concatenate([page.reshape(-1) for page in pages]), name), notes=(note,))


def _both(a: Any, how_a: Reading, b: Any, how_b: Reading) -> tuple[Tensor, Tensor]:
    """A bare buffer borrows the other side's shape and dtype."""
    sides = [(a, how_a, "A"), (b, how_b, "B")]
    found: dict[str, Tensor] = {}
    if is_path(a) and (a == "-" or not _opens(a, how_a)):
        sides.reverse()
    for source, how, name in sides:
        if name == "A" and how_b.key and not how.key and _is_container(a):
            has_it = any(array.name == how_b.key for array in open_arrays(a))
            how = replace(how, key=how_b.key) if has_it else how  # the same array of both
        lender = next(iter(found.values()), None)
        borrows = lender is not None and is_path(source) and (source == "-" or not _opens(source, how))
        found[name] = (how.borrowing(lender) if borrows and lender else how).tensor(source, name)
    for name, how in (("A", how_a), ("B", how_b)):
        if how.view.quantize:
            found[name] = found[name].dequantized(*how.view.quantize)
    return found["A"], found["B"]


def _is_container(source: Any) -> bool:
    return is_path(source) and os.path.isfile(source) and os.fspath(source).lower().endswith(_CONTAINERS)


def _opens(path: Any, how: Reading) -> bool:
    """Whether a file says its own shape and dtype, or the flags do. A pipe is not read to find out."""
    if os.path.exists(path) and not os.path.isfile(path):
        return False
    try:
        how.tensor(path)
    except UsageError:
        return False
    return True


def _frames(tensor: Tensor, view: ViewOptions) -> Frames:
    if len(tensor.shape) in range(2, 6) or view.shape or view.layout:
        return find_axes(tensor, view)
    return Frames(tensor, "flat", 1, ImageShape(1, 1, 1, tensor.size), guessed=True)


def _compared(a: Frames, b: Frames, atol: float, rtol: float) -> Difference:
    one, other = a.tensor, b.tensor
    found = Difference(
        False, total=one.size, shapes=[one.shape, other.shape], dtypes=[one.dtype.name, other.dtype.name]
    )
    rows = list(range(a.count))
    if _without_ones(one.shape) == _without_ones(other.shape):
        gap = compare(one, other, atol, rtol, max(a.count, 1))
        found.equal, found.differing = not gap.differing, gap.differing
        found.max_abs, found.mean_abs = gap.max_abs, gap.mean_abs
        found.first, found.worst = (
            None if at is None else tuple(map(int, np.unravel_index(at, one.shape))) for at in (gap.first, gap.worst)
        )
        rows = np.flatnonzero(np.asarray(gap.rows)).tolist()
        found.samples = rows if a.count > 1 else []
        if one.shape != other.shape:
            found.notes.append("the shapes differ only by axes of length 1, which were passed over")
        if gap.nonfinite:
            found.notes.append(f"a NaN or an infinity meets another value at {counted(gap.nonfinite, 'position')}")
    elif one.size != other.size:
        found.notes.append(_size_note(a, b))
    if a.sample_size > MAX_SAMPLE and not found.equal:
        found.notes.append(f"causes are not looked for in samples of over {MAX_SAMPLE:,} values")
    causes = diagnose(a, b, rows)
    found.causes, found.explanations = [cause.name for cause in causes], [cause.words for cause in causes]
    return found


def _size_note(a: Frames, b: Frames) -> str:
    if a.image == b.image:
        return f"A has {counted(a.count, 'sample')} and B has {b.count:,}; --select compares some of them"
    if a.image.channels != b.image.channels:
        return f"A has {counted(a.image.channels, 'channel')} and B has {b.image.channels:,}"
    return f"A is {a.image.width}x{a.image.height} and B is {b.image.width}x{b.image.height}"


def _other_arrays(a: Any, b: Any, main: list[str], atol: float, rtol: float) -> Iterator[tuple[bool, str]]:
    """For two .npz or .safetensors: whether each further array agrees, with a note where it is not plain."""
    if not all(map(_is_container, (a, b))):
        return
    ours, theirs = ({array.name: array for array in open_arrays(side) if array.is_numeric} for side in (a, b))
    for name in sorted((ours.keys() | theirs.keys()) - set(main)):
        if name not in ours or name not in theirs:
            yield True, f"only {'A' if name in ours else 'B'} has the array {name!r}, so it was not compared"
        elif ours[name].shape != theirs[name].shape or compare(ours[name], theirs[name], atol, rtol).differing:
            yield False, f"the array {name!r} differs; --key {name} shows how"


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


@contextmanager
def _opened(image: Any) -> Iterator[tuple[ImageFile, str]]:
    """A path or a PIL image, with its name for messages."""
    from imgconv.codecs.pillow import OpenImage

    name = os.fspath(image) if is_path(image) else "the image"
    try:
        with closing(open_image(name) if is_path(image) else OpenImage(image)) as file:
            yield file, name
    except ImageError as error:
        raise ImgconvError(f"{name}: {error}") from error


def _pages(image: Any) -> dict[bool, Page]:
    with _opened(image) as (file, _):
        pages = {True: read_page(file, 0, Wanted(), {})}
        if file.orientation != 1:
            pages[False] = read_page(file, 0, Wanted(orient=False), {})
    return pages


def _reproduced(
    image: Any, tensor: Tensor, view: ViewOptions, atol: float, rtol: float
) -> tuple[list[Frames], list[str], list[str]]:
    """The nearest conversion of the image and the sample that it stands for, the flags, and notes."""
    pages, frames = _pages(image), find_axes(tensor, view)
    if not tensor.size or frames.image.depth > 1:
        raise ImgconvError(f"{tensor.origin} has shape {tensor.shape}, which no single image gives.")
    samples = notation.select("--select", view.select, frames.count, "samples")
    notes = list(tensor.notes)
    if len(samples) > _MOST_SEARCHED:
        notes.append(f"looked at the first {_MOST_SEARCHED} samples only; --select picks another")
    search, best = recover((Search(pages, frames, sample) for sample in samples[:_MOST_SEARCHED]), atol, rtol)
    if best is None:
        raise ImgconvError(
            f"no conversion of the image has the {frames.image.channels} channels of {tensor.origin}. Check --layout."
        )
    if frames.count > 1:
        notes.append(f"compared the image with sample {search.sample} of {frames.count:,} (--select)")
    wanted = frames.selected([search.sample])
    ours = replace(wanted, tensor=Tensor.of(best.result.reshape(wanted.tensor.shape), "the image"))
    if not best.within and search.resemblance(best) < 0.5:
        notes.append("the tensor does not look like this image under any conversion that was tried")
    return [ours, wanted], best.flags(), notes


def _draw(a: Frames, b: Frames, view: ViewOptions, found: Difference, output: PathLike, inputs: list[Any]) -> None:
    """The sample that differs most, from each side, and where."""
    from imgconv.codecs.encoders import Encoder
    from imgconv.view import colormaps, mosaic

    sample = int(np.ravel_multi_index(found.worst, a.tensor.shape)) // a.sample_size if found.worst else 0
    sheet = mosaic.Sheet([], cols=3)
    for name, side in (("A", a), ("B", b)):
        own = replace(
            view,
            layout=side.layout,
            shape=None,
            select=str(min(sample, max(side.count - 1, 0))),
            quantize=None,
            depth=8,
        )
        viewer = Viewer(side.tensor.reshaped((1, side.tensor.size)) if len(side.tensor.shape) < 2 else side.tensor, own)
        caption = name if side.tensor.origin == name else f"{name}: {os.path.basename(side.tensor.origin)}"
        sheet.tiles.append(mosaic.Tile(viewer.pictures(viewer.samples[0], Tally())[0].colors(), caption))
    if a.image == b.image and sample < b.count:
        gaps = distance(a.planes(sample), b.planes(sample)).max(axis=(0, 1))
        largest = float(gaps[np.isfinite(gaps)].max(initial=0))
        heat = colormaps.ramp("magma")[np.rint(np.minimum(gaps / (largest or 1), 1) * 255).astype(np.uint8)]
        sheet.tiles.append(mosaic.Tile(heat, "error"))
        sheet.bars.append(mosaic.ColorBar("magma", "0", f"{largest / 2:.3g}", f"{largest:.3g}"))
    else:
        found.notes.append("the pictures differ in size, so there is no heat map")
    verdict = "equal" if found.equal else " + ".join(found.causes) or "different"
    image = mosaic.draw(sheet, mosaic.Style(gap=6, title=verdict + (f" (sample {sample})" if a.count > 1 else "")), [])
    save(Encoder.parse(format_of(output), compression=6).encode(np.asarray(image)), output, inputs)
