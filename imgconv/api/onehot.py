"""`imgconv.onehot`: labels to one-hot arrays."""

from typing import Any

from imgconv.core.page import Array
from imgconv.fields.class_lists import Classes
from imgconv.fields.one_hot import OneHot, prepare
from imgconv.fields.scores import Scores, read_scores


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

    `labels` is a list, an array, a torch tensor, or a path as `imgconv onehot` takes. A list of lists gives several
    labels to each item. A 2-D or 3-D array holds index masks.
    `classes` is a count, a list of names, a dict such as `class_to_idx`, or a file. By default they are the
    labels that occur.
    `smoothing` is the share that is spread evenly over all classes.
    `ignore` is a label, such as 255 or -1, that gives a row of zeros.
    `multi` separates several labels within one item's text.
    `dtype` is the result's type.
    `layout` says where the classes of masks go: `nchw` (the default), `nhwc`, `chw` or `hwc`.
    `column` is a table's column of labels: a heading, or a number from 0.
    """
    return prepare(
        labels, classes, smoothing=smoothing, ignore=ignore, multi=multi, dtype=dtype, layout=layout, column=column
    ).array()


def read_labels(labels: Any, *, decode: bool, **flags: Any) -> OneHot | Scores:
    """What `imgconv onehot` prints or writes, a block at a time. The flags are `onehot`'s keywords."""
    if decode:
        return read_scores(labels, flags["classes"], flags["ignore"], flags["multi"], flags["layout"])
    keys = ("classes", "smoothing", "ignore", "multi", "dtype", "layout", "column")
    return prepare(labels, **{key: flags[key] for key in keys})
