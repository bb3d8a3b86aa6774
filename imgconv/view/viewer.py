"""A tensor as pictures. Flags beat the manifest, the manifest beats a guess, and a guess is said aloud."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from imgconv.containers.axes import looks_like_labels
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import ImageError, ImgconvError, counted
from imgconv.core.page import Array, is_float
from imgconv.recipe import Recipe
from imgconv.recipe.bias import BiasImage
from imgconv.transform.values import bias_field
from imgconv.view import colormaps, levels
from imgconv.view.axes import find_axes
from imgconv.view.levels import Levels
from imgconv.view.options import Percentiles, ViewOptions

_MAGENTA = (1, 0, 1, 1)


class Picture(NamedTuple):
    pixels: Array
    """H x W x 1, 3 or 4, as uint8, uint16 or float32."""
    sample: int
    tag: str = ""
    """Which plane or channel of the sample it is: `_p0`, `_c0`."""
    indexed: bool = False
    """Whether the pixels are indices into the label palette."""

    def colors(self) -> Array:
        return colormaps.label_palette()[self.pixels[..., 0]] if self.indexed else self.pixels


@dataclass
class Tally:
    """What drawing came across."""

    clipped: int = 0
    nonfinite: int = 0
    labels: set[int] = field(default_factory=set)

    def add(self, other: "Tally") -> None:
        self.clipped += other.clipped
        self.nonfinite += other.nonfinite
        self.labels |= other.labels

    def notes(self) -> list[str]:
        notes = []
        if self.clipped:
            notes.append(f"clipped {counted(self.clipped, 'value')} outside the range; --range minmax shows them all")
        if self.nonfinite:
            notes.append(f"painted {counted(self.nonfinite, 'NaN or infinite value')} magenta")
        return notes


class Viewer:
    def __init__(self, tensor: Tensor, options: ViewOptions, most_pictures: int | None = None) -> None:
        """With `most_pictures`, guesses look only at the samples that those pictures come from."""
        if not tensor.numeric().size:
            raise ImgconvError(f"{tensor.origin} is empty: its shape is {tensor.shape}.")
        self.options, self.manifest = options, tensor.manifest
        self.notes = list(tensor.notes)
        self.frames = find_axes(tensor, options)
        self.recipe = options.recipe or (self.manifest.recipe if self.manifest else None)
        if self.manifest and len(self.manifest.whites) != self.frames.count:
            self.manifest = None  # other flags have cut the samples another way, so its names do not apply
        channels, depth = self.frames.image[:2]
        self.color = options.color or (self.recipe.color if self.recipe else None)
        if self.color in ("rgb", "bgr", "rgba", "bgra") and options.color and channels not in (3, 4):
            raise ImgconvError(
                f"--color {options.color} does not fit {counted(channels, 'channel')} of {tensor.origin} "
                f"{self.frames.tensor.shape} as {self.frames.layout}. Check --layout."
            )
        self.argmax = options.argmax and channels > 1
        self.is_labels = options.cmap == "labels" or (
            options.cmap is None and options.range == "auto" and (options.argmax or self.color == "index")
        )
        together = channels in (3, 4) and not options.cmap and options.color not in ("gray", "index")
        self.splits = channels > 1 and not together and not self.argmax
        self.per_sample = depth * (channels if self.splits else 1)
        self.selected = notation.select("--select", options.select, self.frames.count, "samples")
        self.samples = self.selected[: most_pictures and -(-most_pictures // self.per_sample)]
        self.work = np.float32 if options.depth != 16 and np.can_cast(tensor.dtype, np.float32) else np.float64
        self.rule: str | Percentiles | None = None
        """How each picture finds its own span, under `--scope each`."""
        self._guesses = [f"layout {self.frames.layout} (--layout)"] if self.frames.guessed else []
        if self.frames.tensor.shape != tensor.shape and not options.shape:
            self._guesses.insert(0, f"shape {self.frames.tensor.shape} (--shape)")
        self.threshold = self._threshold()
        if self._seems_labels():
            self.is_labels = True
            self._guesses.append("class indices (--cmap gray shows them as numbers)")
        self.levels = self._find_levels()
        if self.color is None and together and not self.argmax:
            self._guesses.append(f"{'RGBA'[:channels]} order (--color)")
        if self._guesses:
            self.notes.append(f"{tensor.origin}: assumed {', '.join(self._guesses)}")
        self._hint()

    def name(self, sample: int) -> str | None:
        return self.manifest.names[sample] if self.manifest else None

    def label(self, sample: int) -> str | None:
        manifest = self.manifest
        return manifest.classes[manifest.labels[sample]] if manifest and manifest.labels and manifest.classes else None

    def page_tag(self, sample: int) -> str:
        return f"_p{self.manifest.pages[sample]}" if self.manifest and self.manifest.pages else ""

    def _threshold(self) -> float | None:
        """`--argmax` of a single score: above 0 for logits, above a half for probabilities."""
        if not self.options.argmax or self.argmax or not is_float(self.frames.tensor.dtype):
            return None
        probe = levels.finite(self.frames.probe(self.samples[0]))
        if (probe == np.rint(probe)).all():
            return None
        low, high = levels.extremes(map(self.frames.raw, self.samples))
        threshold = 0.5 if low >= 0 and high <= 1 else 0.0
        self._guesses.append(f"class 1 where the one score is above {threshold:g}")
        return threshold

    def _seems_labels(self) -> bool:
        options = self.options
        told = self.recipe or options.cmap or options.color or options.quantize or options.mean or options.std
        if told or self.is_labels or options.range != "auto" or options.depth != 8 or self.frames.image.channels > 1:
            return False
        if self.frames.tensor.dtype.kind not in "iu":
            return False
        seen: Array = np.empty(0, self.frames.tensor.dtype)
        for sample in self.samples:
            seen = np.union1d(seen, self.frames.raw(sample))
            if len(seen) > 34:
                return False
        return looks_like_labels(seen)

    def _find_levels(self) -> Levels:
        options = self.options
        if self.is_labels:
            return Levels()
        if self.argmax:
            return Levels((0, self.frames.image.channels - 1))
        found = self._declared()
        rule = options.range
        if isinstance(rule, tuple):
            return replace(found, span=rule)
        if rule == "auto":
            if options.cmap == "coolwarm":
                rule = "centred"
                found = found if options.mean or options.std or options.quantize else Levels(quantize=found.quantize)
            elif found.span or self._white(self.samples[0]):
                return found
            else:
                found = self._guessed(found)
                if found.span:
                    return found
                rule = "minmax"
        if options.scope == "each":
            self.rule = rule
            told = "each picture's own range"
        else:
            total = len(self.samples) * self.frames.sample_size
            found = replace(found, span=levels.span_from_data(rule, self._undone(found), total))
            told = "range {:.4g}..{:.4g} from the data".format(*found.span or ())
        if options.range == "auto":
            self._guesses.append(f"{'standardised values, ' * (found.name == 'standardised')}{told} (--range)")
        return found

    def _declared(self) -> Levels:
        """What the flags and the recipe say. A `--range` is in stored numbers unless a flag undoes something."""
        options, recipe = self.options, self.recipe
        found = Levels()
        if recipe and (options.recipe or options.range == "auto"):
            keeps = self.manifest and self.manifest.whites[self.samples[0]] is None and not recipe.input_range
            span = None if keeps else recipe.bounds or recipe.input_range
            found = Levels(span, recipe.mean, recipe.std, self._bias(recipe), recipe.quantize)
        given = {name: value for name in ("mean", "std", "quantize") if (value := getattr(options, name))}
        found = replace(found, **given)
        channels = self.frames.image.channels
        for name in ("mean", "std", "bias"):
            numbers = getattr(found, name)
            if isinstance(numbers, tuple) and len(numbers) not in (1, channels):
                raise ImgconvError(
                    f"{self.frames.tensor.origin} has {counted(channels, 'channel')} as {self.frames.layout}, "
                    f"but the {name} has {len(numbers)} numbers. Check --layout and --{name}."
                )
        if found.span is None and (options.mean or options.std):
            in_bytes = max(map(abs, (*(options.mean or ()), *(options.std or ())))) > 4
            found = replace(found, span=(0, 255 if in_bytes else 1))
        return found

    def _bias(self, recipe: Recipe) -> object:
        if not isinstance(recipe.bias, BiasImage):
            return recipe.bias
        try:
            field = bias_field(recipe, self.frames.image)
        except ImageError as error:
            raise ImgconvError(f"{self.frames.tensor.origin}: {error}") from error
        return np.moveaxis(np.asarray(field), -1, 0).reshape(self.frames.image)

    def _white(self, sample: int) -> float | None:
        """Under `--range native`, each image kept the white of its own file."""
        return self.manifest.whites[sample] if self.manifest and self.color != "index" else None

    def _undone(self, found: Levels) -> Iterator[Array]:
        plain = not (found.mean or found.std or found.quantize) and found.bias is None
        for sample in self.samples:
            with np.errstate(all="ignore"):
                values = self.frames.raw(sample) if plain else found.undone(self.frames.planes(sample), self.work)
            yield values

    def _guessed(self, declared: Levels) -> Levels:
        dtype = np.dtype(self.work) if declared.quantize else self.frames.tensor.dtype
        if self.options.depth == 32 and is_float(dtype):
            return replace(declared, span=(0, 1))  # a float file takes the numbers as they are
        if self.options.depth == 16 and dtype == np.uint16:
            return replace(declared, span=(0, 65535))
        low, high = levels.extremes(self._undone(declared))
        probe = Levels(quantize=declared.quantize).undone(self.frames.probe(self.samples[0]), np.float64)
        found = levels.guess(dtype, low, high, probe)
        if self.options.cmap not in (None, "gray") and found.span and high - low < (found.span[1] - found.span[0]) / 4:
            found = Levels()  # a colour map is for telling values apart
        if found.span:
            self._guesses.append(
                f"{found.name} (--mean, --std, --range)" if found.mean else f"range {found.name} (--range)"
            )
            self.color = self.color or found.color
        elif high - low > 100 * np.ptp(levels.finite(probe) if np.isfinite(probe).any() else 0) > 0:
            self.notes.append("a few extreme values set the range; --range p1:p99 passes over them")
        return replace(
            declared,
            span=found.span,
            mean=found.mean or declared.mean,
            std=found.std or declared.std,
            name=found.name,
        )

    def _hint(self) -> None:
        shape, options = self.frames.tensor.shape, self.options
        side = round(shape[-1] ** 0.5)
        if self.frames.guessed and len(shape) == 2 and side > 7 and side * side == shape[1] != shape[0]:
            self.notes.append(f"if each row is a picture, add --shape -1,{side},{side}")
        if (
            self.frames.guessed
            and len(shape) == 5
            and shape[2] in (1, 3)
            and shape[1] != 3
            and not self.frames.channels_last
        ):
            self.notes.append(f"if the axes are N, T, C, H, W, add --shape -1,{','.join(map(str, shape[2:]))}")
        if (
            self.color is None
            and self.frames.image.channels == 4
            and not self.splits
            and self.levels.name in ("other", "standardised")
            and not self.argmax
        ):
            self.notes.append("if the four channels are not RGBA, --color gray draws each on its own")
        deep = (self._white(self.samples[0]) or 0) > 255 or self.frames.tensor.dtype == np.uint16
        self.loses_depth = deep and options.depth == 8 and self.frames.tensor.dtype.itemsize > 1 and not self.is_labels

    def pictures(self, sample: int, tally: Tally) -> list[Picture]:
        """One sample's pictures."""
        planes = self.frames.planes(sample)
        with np.errstate(all="ignore"):
            if self.argmax:
                broken = np.isnan(planes).any(axis=0) if is_float(planes.dtype) else False
                values = np.where(broken, np.nan, planes.argmax(axis=0))[None]
            elif self.threshold is not None:
                values = np.where(np.isnan(planes), np.nan, planes > self.threshold)
            else:
                values = self.levels.undone(planes, np.float64 if self.is_labels else self.work)
            if self.color in ("bgr", "bgra") and len(values) in (3, 4) and not self.splits:
                values[[0, 2]] = values[[2, 0]]
            pictures = []
            for plane in range(values.shape[1]):
                tag = f"_{'z' if self.page_tag(sample) else 'p'}{plane}" if values.shape[1] > 1 else ""
                for channel in range(len(values)) if self.splits else [None]:
                    part = values[:, plane] if channel is None else values[channel : channel + 1, plane]
                    pixels, indexed = (
                        self._labelled(part, tally) if self.is_labels else (self._shaded(part, sample, tally), False)
                    )
                    pictures.append(Picture(pixels, sample, tag + ("" if channel is None else f"_c{channel}"), indexed))
        return pictures

    def span(self, sample: int) -> tuple[float, float]:
        return self.levels.span or (0.0, self._white(sample) or 1.0)

    def _shaded(self, values: Array, sample: int, tally: Tally) -> Array:
        """C x H x W values, which it may overwrite, as H x W x C pixels."""
        low, high = levels.span_from_data(self.rule, [values], values.size) if self.rule else self.span(sample)
        top = {8: 255, 16: 65535, 32: 1}[self.options.depth]
        least, most = values.min(), values.max()
        broken = None if np.isfinite(least) and np.isfinite(most) else ~np.isfinite(values)
        factor = top / (high / 2 - low / 2) / 2  # halved first, so that the widest floats do not overflow
        if not 1e-30 < abs(factor) < 1e30:
            values = values.astype(np.float64)
        if low:
            values -= low
        values *= factor
        if top == 1:
            return np.ascontiguousarray(values.transpose(1, 2, 0), np.float32)
        np.rint(values, out=values)
        if broken is not None:
            tally.nonfinite += int(np.count_nonzero(broken))
            values[broken] = 0
        if broken is not None or not low <= least <= most <= high:
            tally.clipped += int(np.count_nonzero(values < 0) + np.count_nonzero(values > top))
            np.clip(values, 0, top, out=values)
        pixels = np.empty((*values.shape[1:], len(values)), np.uint8 if top == 255 else np.uint16)
        for channel, plane in enumerate(values):
            pixels[..., channel] = plane
        if self.options.cmap not in (None, "gray"):
            pixels = colormaps.ramp(self.options.cmap)[pixels[..., 0]]
        return pixels if broken is None else _marked(pixels, np.asarray(broken.any(axis=0)), top)

    def _labelled(self, values: Array, tally: Tally) -> tuple[Array, bool]:
        broken = ~np.isfinite(values[0])
        indices = np.rint(np.where(broken, 0, values[0])).clip(-(2**62), 2**62).astype(np.int64)
        present = np.unique(indices[~broken]).tolist()
        tally.labels.update(present[:1000])
        if broken.any():
            tally.nonfinite += int(broken.sum())
            return _marked(colormaps.label_colors(indices), broken, 255), False
        if self.options.cmap is None and present[0] >= 0 and present[-1] <= 255:
            return indices.astype(np.uint8)[..., None], True  # the file keeps the indices, and still shows colours
        return colormaps.label_colors(indices), False


def _marked(pixels: Array, where: Array, top: int) -> Array:
    pixels = np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
    pixels[where] = [top * part for part in _MAGENTA[: pixels.shape[2]]]
    return pixels


def merged_notes(viewers: list[Viewer]) -> list[str]:
    """A folder of tensors would say the same of every file."""
    notes = list(dict.fromkeys(note for viewer in viewers for note in viewer.notes))
    return notes if len(notes) <= 6 else [*notes[:3], f"and {len(notes) - 3:,} more such notes, for the other files"]
