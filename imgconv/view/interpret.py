"""What subjects' numbers mean: classes, or shades between a black and a white. Every guess is said aloud."""

from collections.abc import Hashable, Iterator

import numpy as np

from imgconv.containers.axes import WIDEST_FILTER, looks_like_labels
from imgconv.core.errors import ImageError, ImgconvError, counted
from imgconv.core.page import Array, is_float
from imgconv.transform.inverse import Normalisation
from imgconv.view import conventions, levels
from imgconv.view.conventions import Convention
from imgconv.view.levels import Percentiles
from imgconv.view.subject import Subject

_MOST_LABELS = 34
"""32 classes, and an ignore index at either end."""


def interpret(subjects: list[Subject], classes: int = 0) -> None:
    """Settle each subject. Those that are alike share one scale, so that they can be compared.

    `classes` is how many the user has named.
    """
    for subject in filter(may_be_labels, subjects if classes else ()):
        stored = map(subject.stored, subject.samples)
        subject.is_labels = all(((values < classes) | (values == 255)).all() for values in stored)
    _find_labels(subjects)
    groups: dict[Hashable, list[Subject]] = {}
    for subject in subjects:
        _find_threshold(subject)
        if subject.holds_indices and subject.options.project == "mean":
            subject.remarks.append(f"classes have no mean, so --project takes the highest of {subject.origin}")
        if not subject.is_labels and not _take_declared(subject):
            groups.setdefault(_kinship(subject), []).append(subject)
    for group in groups.values():
        _find_range(group)
    for subject in subjects:
        if subject.color is None and subject.is_color:
            subject.guesses.append(f"{'RGBA'[: len(subject.channels)]} order (--color)")
            if len(subject.channels) == 4 and subject.is_measured:
                subject.remarks.append("if the four channels are not RGBA, --color gray draws each on its own")


def may_be_labels(subject: Subject) -> bool:
    """Whether it is one channel of integers that nothing describes."""
    options = subject.options
    told = subject.recipe or options.cmap or options.color or options.quantize or options.mean or options.std
    if told or subject.is_labels or options.range != "auto" or options.project or options.composite:
        return False
    return subject.frames.image.channels == 1 and subject.frames.tensor.dtype.kind in "iub"


def take_for_labels(subject: Subject) -> None:
    subject.is_labels = True
    subject.guesses.append("class indices (--cmap gray shows them as numbers)")


def _find_labels(subjects: list[Subject]) -> None:
    """Judged together, since one mask of several may hold only classes 0 and 1."""
    candidates = [subject for subject in subjects if may_be_labels(subject) and subject.depth == 8]
    few = {subject: seen for subject in candidates if (seen := _few_values(subject)) is not None}
    if any(map(looks_like_labels, few.values())):
        for subject, seen in few.items():
            if looks_like_labels(seen) or set(seen.tolist()) <= {0, 1}:
                take_for_labels(subject)


def _few_values(subject: Subject) -> Array | None:
    seen: Array = np.empty(0, subject.frames.tensor.dtype)
    for sample in subject.samples:
        seen = np.union1d(seen, subject.frames.raw(sample))
        if len(seen) > _MOST_LABELS:
            return None
    return seen


def _find_threshold(subject: Subject) -> None:
    """`--argmax` of a single score: above 0 for logits, above a half for probabilities."""
    if not subject.options.argmax or subject.has_scores or not is_float(subject.frames.tensor.dtype):
        return
    if any((part != np.rint(part)).any() for part in map(levels.finite, map(subject.stored, subject.samples))):
        low, high = levels.extremes(map(subject.stored, subject.samples))
        subject.threshold = 0.5 if low >= 0 and high <= 1 else 0.0
        subject.guesses.append(f"class 1 where the one score is above {subject.threshold:g}")


def _take_declared(subject: Subject) -> bool:
    """Apply what the flags and the recipe say, and tell whether that settles the range."""
    options, recipe = subject.options, subject.recipe
    if subject.has_scores or subject.threshold is not None:
        explicit = options.range if isinstance(options.range, tuple) else None
        subject.spans = explicit or ((0, max(*subject.channels, 1)),)
        return True
    subject.normalisation = _normalisation(subject)
    if isinstance(options.range, tuple):
        subject.spans = options.range
        return True
    if options.range != "auto" or options.cmap == "coolwarm" or options.composite or options.scope == "each":
        return False
    white = subject.white(subject.samples[0])
    if recipe and recipe.bounds and (white or recipe.input_range or not subject.manifest):
        subject.spans = (recipe.bounds,)
    elif recipe and recipe.levels:
        subject.spans = subject.of_drawn_channels(recipe.levels)
    elif options.mean or options.std:
        in_bytes = max(map(abs, (*(options.mean or ()), *(options.std or ())))) > 4
        subject.spans = ((0, 255 if in_bytes else 1),)
    has_own_range = subject.manifest and subject.manifest.input_ranges
    return bool(subject.spans or has_own_range or (white and not options.has_ramp))


def _normalisation(subject: Subject) -> Normalisation:
    """A `--range` is in stored numbers, and so is coolwarm's zero, unless a flag undoes something."""
    options, frames = subject.options, subject.frames
    given = {name: value for name in ("mean", "std", "quantize") if (value := getattr(options, name))}
    found = Normalisation()
    if subject.recipe and (options.recipe or options.range == "auto"):
        try:
            found = Normalisation.of(subject.recipe, frames.image)
        except ImageError as error:
            raise ImgconvError(f"{subject.origin}: {error}") from error
    if options.cmap == "coolwarm" and options.range == "auto" and not given:
        found = Normalisation(quantize=found.quantize)
    found = found._replace(**given)
    for name, numbers in (("mean", found.mean), ("std", found.std)):
        if numbers and len(numbers) not in (1, frames.image.channels):
            raise ImgconvError(
                f"{subject.origin} has {counted(frames.image.channels, 'channel')} as {frames.layout}, "
                f"but the {name} has {len(numbers)} numbers. Check --layout and --{name}."
            )
    return found


def _kinship(subject: Subject) -> Hashable:
    """Unasked, a colour picture keeps its own convention, and grey ones share only with their own type."""
    options, frames = subject.options, subject.frames
    flags = (options.range, options.scope, options.cmap, options.composite, options.quantize)
    if options.scope == "each":
        return subject
    if options.scope or options.cmap or options.composite or options.range != "auto":
        return flags
    return subject if subject.is_color else (flags, frames.tensor.dtype.kind, frames.image.channels)


def _find_range(group: list[Subject]) -> None:
    options = group[0].options
    rule = options.range
    assert not isinstance(rule, tuple)
    convention = Convention("")
    if rule == "auto":
        rule = "centred" if options.cmap == "coolwarm" else "minmax"
        if rule == "minmax" and not options.composite and options.scope != "each":
            convention = _convention(group)
    if convention.span:
        _follow(convention, group)
        return
    told = _measure(group, rule, each=options.scope == "each" or convention is _FILTERS)
    for subject in group if options.range == "auto" else ():
        prefix = {"standardised": "standardised values, ", "filters": "filters, "}.get(convention.name, "")
        subject.guesses.append(f"{prefix}{told} ({'--scope, ' * (convention is _FILTERS)}--range)")


_FILTERS = Convention("filters")


def _convention(group: list[Subject]) -> Convention:
    first, options = group[0], group[0].options
    dtype = np.result_type(*{_dtype(subject) for subject in group}) if len(group) > 1 else _dtype(first)
    if first.depth == 32 and is_float(dtype):
        return Convention("", (0, 1))  # a float file takes the numbers as they are
    low, high = levels.extremes(_numbers(group))
    if first.depth == 16 and (dtype == np.uint16 or (dtype.kind in "iu" and low >= 0 and 255 < high <= 65535)):
        return Convention("", (0, 65535))
    probe = Normalisation(quantize=first.normalisation.quantize).undo(first.frames.probe(first.samples[0]), np.float64)
    if options.scope is None and not options.has_ramp and _are_filters(first):
        return _FILTERS
    convention = conventions.guess(dtype, low, high, probe)
    if options.has_ramp and convention.span and not convention.normalisation:
        # A colour map is for telling values apart, and a depth in metres has no use for 0..255.
        black, white = convention.span
        if white > 1 or high - low < (white - black) / 4:
            return Convention("other")
    if not convention.span and high - low > 100 * np.ptp(levels.finite(probe) if np.isfinite(probe).any() else 0) > 0:
        first.remarks.append("a few extreme values set the range; --range p1:p99 passes over them")
    return convention


def _dtype(subject: Subject) -> np.dtype[np.generic]:
    """Of the numbers once they are dequantised."""
    return np.dtype(subject.work) if subject.normalisation.quantize else subject.frames.tensor.dtype


def _are_filters(subject: Subject) -> bool:
    """Many tiny pictures of small weights round zero. On one scale, most of them would be flat grey."""
    frames = subject.frames
    if subject.recipe or not is_float(frames.tensor.dtype) or subject.depth != 8:
        return False
    if frames.layout == "hwio":
        return True
    if len(frames.tensor.shape) != 4 or frames.count < 6 or max(frames.image[2:]) > WIDEST_FILTER:
        return False
    weights = frames.tensor.flat(0, min(frames.count, 64) * frames.sample_size).astype(np.float64)
    with np.errstate(all="ignore"):
        is_small = weights.std() < 0.35 or (subject.is_color and max(frames.image[2:]) <= 7)
        return bool(is_small and abs(weights.mean()) < weights.std() / 4)


def _follow(convention: Convention, group: list[Subject]) -> None:
    for subject in group:
        subject.spans = convention.span and (convention.span,)
        subject.color = subject.color or convention.color
        if convention.normalisation:
            subject.normalisation = convention.normalisation._replace(quantize=subject.normalisation.quantize)
            subject.guesses.append(f"{convention.name} (--mean, --std, --range)")
        elif convention.name:
            subject.guesses.append(f"range {convention.name} (--range)")


def _measure(group: list[Subject], rule: str | Percentiles, each: bool) -> str:
    """Take the range from the data, and say which it is."""
    total = sum(len(subject.drawn) * subject.frames.sample_size for subject in group)
    count = len(group[0].options.composite or ())
    if each:
        spans, told = None, "each picture's own range"
    elif count:
        spans = tuple(levels.span_from_data(rule, (part[c] for part in _numbers(group)), total) for c in range(count))
        told = "each channel's range from the data"
    else:
        spans = (levels.span_from_data(rule, _numbers(group), total),)
        low, high = (f"{end:.4g}" if abs(end) < 9999 else f"{end:.7g}" for end in spans[0])
        told = f"range {low}..{high} from the data"
    for subject in group:
        subject.spans, subject.own_range, subject.is_measured = spans, rule if each else None, True
    return told


def _numbers(group: list[Subject]) -> Iterator[Array]:
    for subject in group:
        as_stored = not subject.projected and all(step is None for step in subject.normalisation)
        yield from map(subject.stored if as_stored else subject.values, subject.drawn)
