"""`imgconv.onehot`: labels to one-hot arrays."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imgconv.containers import sinks
from imgconv.containers.manifest import Manifest
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.streams import Batch, Contents
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import choose, open_arrays
from imgconv.core import choices, layouts, notation
from imgconv.core.errors import ImgconvError, UsageError, byte_size
from imgconv.core.page import Array, dtype_named, is_float
from imgconv.core.text import PathLike
from imgconv.fields import label_sets
from imgconv.fields.classes import Classes, classes_file, read_classes
from imgconv.fields.label_sets import LabelSet, Rules
from imgconv.sources.listing import find_sources
from imgconv.sources.source import is_archive
from imgconv.transform.onehot import IGNORED, one_hot
from imgconv.view.reading import Reading, is_path, split_key

LAYOUTS = ("nchw", "nhwc", "chw", "hwc", "ncdhw", "ndhwc", "channels_first", "channels_last")

_BLOCK = 1 << 22
_SUSPICIOUS_BYTES = 1 << 28


@dataclass
class OneHot:
    """Labels that have been read and checked, and how to spell them out."""

    labels: LabelSet
    dtype: np.dtype[Any]
    smoothing: float
    layout: str
    counts: list[int] = field(default_factory=list)
    """For each class, how many items or pixels have it."""

    @property
    def batched(self) -> bool:
        return layouts.is_batched(self.layout)

    @property
    def shape(self) -> tuple[int, ...]:
        item, classes = self.labels.item_shape, len(self.labels.classes)
        sample = (*item, classes) if layouts.is_channels_last(self.layout) else (classes, *item)
        return (self.labels.count, *sample) if self.batched else sample

    def blocks(self) -> Iterator[Array]:
        classes = len(self.labels.classes)
        step = max(1, _BLOCK // (classes * max(math.prod(self.labels.item_shape), 1)))
        for block in self.labels.blocks():
            for start in range(0, len(block), step):
                rows = one_hot(block[start : start + step], classes, self.dtype, self.smoothing)
                yield rows if layouts.is_channels_last(self.layout) else np.moveaxis(rows, -1, 1)

    def array(self) -> Array:
        try:
            out = np.empty(self.shape, self.dtype)
        except MemoryError:
            raise ImgconvError(f"there is not enough memory for {self.dtype} {self.shape}.") from None
        rest = out if self.batched else out[None]
        for block in self.blocks():
            rest[: len(block)], rest = block, rest[len(block) :]
        return out

    def write(self, output: PathLike, fsync: bool = False) -> None:
        """The class order goes in the manifest."""
        if not self.labels.count:
            raise ImgconvError("there are no labels to write.")
        manifest = Manifest(None, list(self.shape), self.dtype.name, self.layout, classes=self.labels.classes)
        manifest.names = self.labels.names
        contents = Contents(map(Batch, self.blocks()), self.labels.count, lambda: manifest, self.batched, name="labels")
        write_labels(output, contents, self.labels.inputs, fsync)


def write_labels(output: PathLike, contents: Contents, inputs: list[str], fsync: bool) -> None:
    target = Output.parse(output, fsync=fsync)
    if target.kind == "folder":
        raise UsageError("labels are written as one array. Name a file, such as -o labels.npy.")
    with Staging(inputs, fsync) as staging:
        manifest = sinks.stage(target, contents, None, staging)
        sinks.commit(target, manifest, staging)


def onehot(
    labels: Any,
    classes: Classes = None,
    *,
    smoothing: float = 0.0,
    ignore: int | str | None = None,
    multi: str | None = None,
    dtype: Any = "float32",
    layout: str | None = None,
    column: str | int | None = None,
) -> Array:
    """One row per label. Whole numbers are indices; other labels are names, in code-point order.

    `labels` is a list, an array, or a path as `imgconv onehot` takes. A list of lists gives several labels
    to each item. A 2-D or 3-D array holds index masks, whose classes go on the channel axis (first by
    default). `classes` is a count, a list of names or a file.
    """
    return prepare(labels, classes, smoothing, ignore, multi, dtype, layout, column).array()


def prepare(
    labels: Any,
    classes: Classes,
    smoothing: float,
    ignore: int | str | None,
    multi: str | None,
    dtype: Any,
    layout: str | None,
    column: str | int | None,
) -> OneHot:
    kind = dtype_named(notation.word("--dtype", dtype, choices.STORED_DTYPES))
    (share,) = notation.numbers("--smoothing", smoothing, "a number from 0 to 1", (1,))
    if not 0 <= share <= 1:
        raise notation.refuse("--smoothing", smoothing, "a number from 0 to 1")
    if share and not is_float(kind):
        raise UsageError(f"--smoothing gives fractions, which {kind} cannot hold.")
    if multi == "":
        raise UsageError("--multi needs the separator between labels, such as --multi '|'.")
    layout = layout and notation.word("--layout", layout, LAYOUTS)
    rules = Rules(read_classes(classes), None if ignore is None else str(ignore).strip(), multi)
    found = _read(labels, rules, column, as_masks=bool(layout and not layout.startswith("channels")))
    found.inputs += filter(None, [classes_file(classes)])
    counts = np.zeros(len(found.classes), np.int64)
    for block in found.blocks():
        counts += np.bincount(block[block != IGNORED], minlength=len(counts))
    result = OneHot(found, kind, share, _layout(found, layout), counts.tolist())
    size, used = math.prod(result.shape) * kind.itemsize, np.count_nonzero(counts)
    if classes is None and size > _SUSPICIOUS_BYTES and (2 * used > counts.sum() or len(counts) > 300 * used):
        raise ImgconvError(
            f"{found.count:,} items imply {len(counts):,} classes, which would take {byte_size(size)}. "
            "Are these ids rather than labels? If not, give the classes with --classes."
        )
    return result


def _layout(found: LabelSet, word: str | None) -> str:
    if not found.item_shape:
        return "flat"
    rank = len(found.item_shape) + 1 + found.batched
    layout = layouts.resolve(word or "channels_first", rank)
    if len(layout.removeprefix("n")) != len(found.item_shape) + 1 or (found.count > 1 and layout[0] != "n"):
        raise UsageError(f"--layout {layout} does not fit {found.count:,} masks of shape {found.item_shape}.")
    return layout


def _read(labels: Any, rules: Rules, column: str | int | None, as_masks: bool) -> LabelSet:
    if not is_path(labels):
        return _from_memory(labels, rules, as_masks)
    path, key = split_key(labels)
    name = os.fspath(path)
    if name.lower().endswith((".npy", ".npz", ".safetensors", ".index.json")):
        tensor = label_array(path, key)
        if rules.classes is None and tensor.manifest:
            rules = replace(rules, classes=tensor.manifest.classes)
        return label_sets.from_tensor(tensor, rules, as_masks)
    if os.path.isdir(path) or is_archive(name) or Reading.parse().is_image(path):
        listing = find_sources([name])
        if not listing.entries:
            raise listing.nothing_found([name])
        nested = any("/" in source.name for source in listing)
        if nested and not as_masks and rules.ignore is None:
            return label_sets.from_class_folders(listing, rules)
        return label_sets.from_masks(listing, rules)
    return label_sets.from_table(path, column, rules)


def label_array(path: PathLike, key: str | None) -> Tensor:
    """The array that a key names, else the one called `labels`, else the only one."""
    arrays = open_arrays(path)
    named = [array for array in arrays if array.name == (key or "labels") or (len(arrays) == 1 and not key)]
    return named[0] if named else choose(arrays, key, path)


def _from_memory(labels: Any, rules: Rules, as_masks: bool) -> LabelSet:
    if hasattr(labels, "__array__") and np.asarray(labels).dtype.kind != "O":
        return label_sets.from_tensor(Tensor.of(labels, "labels"), rules, as_masks)
    items = list(labels) if hasattr(labels, "__iter__") else [labels]
    if items and all(np.ndim(item) == 2 for item in items if hasattr(item, "shape")) and hasattr(items[0], "shape"):
        return label_sets.from_tensor(Tensor.of(items, "labels"), rules, as_masks)

    def texts(item: Any) -> list[str]:
        if isinstance(item, list | tuple | set) or np.ndim(item):
            return [text for label in item for text in texts(label)]
        if item is None or item == "":
            if not rules.multi and not rules.ignores(""):
                raise ImgconvError("a label is empty. To give such items zeros, ignore the empty label ''.")
            return []
        return label_sets.split(str(int(item)) if isinstance(item, bool | np.bool_) else str(item).strip(), rules)

    return label_sets.from_items(list(map(texts, items)), rules, lambda at: f"item {at}")
