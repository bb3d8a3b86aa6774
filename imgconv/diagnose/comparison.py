"""Which kind of comparison two sides call for, and what goes with it."""

from collections.abc import Iterator
from pathlib import Path

from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import open_output
from imgconv.core.errors import ImgconvError, listed
from imgconv.core.order import path_key
from imgconv.diagnose.borrowing import folded, lend
from imgconv.diagnose.difference import Comparison, Difference, Layer
from imgconv.diagnose.gap import Tolerance, measure_gap
from imgconv.diagnose.layers import Matched, match, moved_notes, rounding_notes, shared_names
from imgconv.diagnose.pair import compare_pair, framed_alike, frames_of, normalisation_of, top1_agreement
from imgconv.diagnose.recovery.reproduce import reproduce
from imgconv.diagnose.sides import Side
from imgconv.view.options import ViewOptions
from imgconv.view.reading import is_path


def compare(a: Side, b: Side, tolerance: Tolerance) -> Comparison:
    if a.is_image != b.is_image:
        return reproduce(*((a, b) if a.is_image else (b, a)), tolerance)
    if not (a.has_main and b.has_main) and all(side.is_folder or len(side.arrays) > 1 for side in (a, b)):
        return _layer_by_layer(a, b, tolerance)
    for folder, other in ((a, b), (b, a)):
        if folder.is_folder:
            raise ImgconvError(f"{folder.source} is a folder, but {other.name} is one array. Name one file in it.")
    one, other_one = lend(a.main(), b.main())
    if not (a.view.shape or b.view.shape):
        one, other_one = folded(one, other_one), folded(other_one, one)
    comparison = _pair(a, b, a.restored(one), b.restored(other_one), tolerance)
    if len(a.numeric) > 1 and len(b.numeric) > 1:
        _add_other_arrays(comparison.difference, a, b, (one.name, other_one.name), tolerance)
    else:
        comparison.difference.notes += _companion_notes(a, b, (one, other_one), tolerance)
    comparison.difference.notes += _label_notes(one, other_one)
    return comparison


def _pair(a: Side, b: Side, one: Tensor, other: Tensor, tolerance: Tolerance) -> Comparison:
    views = [ViewOptions(layout="nhwc" if len(t.shape) == 4 else None) for t in (one, other)]
    ours, theirs = map(frames_of, (one, other), views if a.is_image else (a.view, b.view))
    frames = framed_alike(ours, theirs, b.view.select)
    comparison = compare_pair(*frames, tolerance, normalisation_of(b.view, one, other))
    comparison.difference.notes[:0] = dict.fromkeys([*one.notes, *other.notes])
    return comparison


def _layer_by_layer(a: Side, b: Side, tolerance: Tolerance) -> Comparison:
    notes: list[str] = []
    ours, theirs = a.members(notes), b.members(notes)
    if ours.keys().isdisjoint(theirs):  # a saved module's conv/weight is its state_dict's conv.weight
        ours, theirs = ({name.replace("/", "."): array for name, array in side.items()} for side in (ours, theirs))
    names = shared_names(set(ours), set(theirs), notes)
    if not names:
        raise ImgconvError(
            f"no array has the same name in {a.source} ({listed(list(ours), 3)}) and in {b.source} "
            f"({listed(list(theirs), 3)}). Rename them alike, or compare one pair."
        )
    if b.view.select or b.view.layout or a.view.layout:
        notes.append("--select and --layout are for one pair of arrays, so they were not used")
    layers: list[Layer] = []
    moved: dict[str, list[str]] = {}
    shown: Matched | None = None
    agreement = None
    for name in names:
        matched = match(name, a, b, ours[name](), theirs[name](), tolerance)
        layers.append(matched.layer)
        moved.setdefault(matched.moved, []).append(name)
        notes += [*matched.a.notes, *matched.b.notes]
        if shown is None or _is_more_telling(matched.layer, shown.layer):
            shown = matched
        if name == names[-1] and matched.layer.cosine is not None:
            agreement = top1_agreement(matched.a, matched.b)
    assert shown is not None
    frames = framed_alike(frames_of(shown.a, ViewOptions()), frames_of(shown.b, ViewOptions()), None)
    comparison = compare_pair(*frames, tolerance, normalisation_of(b.view, shown.a, shown.b))
    difference = comparison.difference
    difference.notes[:0] = dict.fromkeys(
        [*notes, *moved_notes(moved), *rounding_notes(layers if tolerance == Tolerance() else [])]
    )
    difference.top1_agreement = agreement
    _set_layers(difference, layers, shown.layer.name)
    return comparison


def _is_more_telling(layer: Layer, earlier: Layer) -> bool:
    """The first that differs tells most or, while none does, the one with the least cosine."""
    return earlier.equal and (not layer.equal or (layer.cosine or 0) < (earlier.cosine or 0))


def _set_layers(difference: Difference, layers: list[Layer], shown: str) -> None:
    difference.layers, difference.layer = layers, shown
    difference.first_different = next((layer.name for layer in layers if not layer.equal), None)
    difference.equal = difference.first_different is None


def _add_other_arrays(difference: Difference, a: Side, b: Side, main: tuple[str, str], tolerance: Tolerance) -> None:
    """Two files that each have a main array are datasets, and every array must agree as it is stored."""
    ours, theirs = ({array.name: array for array in side.numeric if array.name not in main} for side in (a, b))
    layers = [Layer(main[0], difference.cosine, difference.max_abs, difference.equal, difference.shapes[0])]
    for name in shared_names(set(ours), set(theirs), difference.notes):
        layers.append(_as_stored(name, ours[name], theirs[name], tolerance))
        if not layers[-1].equal:
            difference.notes.append(f"the array {name!r} differs; --key {name} shows how")
    _set_layers(difference, sorted(layers, key=lambda layer: path_key(layer.name)), main[0])


def _as_stored(name: str, one: Tensor, other: Tensor, tolerance: Tolerance) -> Layer:
    if one.shape != other.shape:
        return Layer(name, None, None, False, one.shape)
    gap = measure_gap(one, other, tolerance)
    return Layer(name, gap.cosine, gap.max_abs, tolerance.accepts(gap), one.shape)


def _companion_notes(a: Side, b: Side, main: tuple[Tensor, Tensor], tolerance: Tolerance) -> list[str]:
    """The labels and masks beside two arrays were not asked about, so they leave the verdict alone."""
    ours, theirs = map(_companions, (a, b), main)
    notes: list[str] = []
    for name in shared_names(set(ours), set(theirs), notes) if ours and theirs else ():
        if not _as_stored(name, ours[name], theirs[name], tolerance).equal:
            files = f"{ours[name].origin} and {theirs[name].origin}"
            notes.append(f"their {name} differ ({files}); --key {name} shows how")
    return notes


def _companions(side: Side, main: Tensor) -> dict[str, Tensor]:
    if not is_path(side.source) or side.is_image or side.reading.key or not Path(side.source).is_file():
        return {}
    arrays = side.numeric if len(side.arrays) > 1 else open_output(Path(side.source))[1:] if main.manifest else []
    return {array.name: array for array in arrays if array is not main}


def _label_notes(one: Tensor, other: Tensor) -> Iterator[str]:
    ours, theirs = (tensor.manifest.classes if tensor.manifest else None for tensor in (one, other))
    if ours and theirs and ours != theirs:
        yield f"their labels stand for other classes: {listed(ours, 4)} in A, and {listed(theirs, 4)} in B"
