"""`--predictions`: each sample's top class, held against its label."""

from typing import NamedTuple

import numpy as np

from imgconv.containers.axes import PEEK
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, counted
from imgconv.core.page import Array, is_float
from imgconv.view.keys import class_name

_ROUNDED_ONE = 1.01
"""A probability can be rounded to just above 1."""


class Verdict(NamedTuple):
    caption: str
    correction: str = ""
    """The right class, if the prediction is wrong."""


class Predictions:
    def __init__(self, tensor: Tensor, count: int, names: list[str] | None, labelled: list[str] | None) -> None:
        """`names` are those of the model's classes, and `labelled` those of the samples' labels, in their order."""
        shape = tensor.shape[1:] if tensor.shape[:1] == (count,) else tensor.shape if count == 1 else None
        if shape is None or not tensor.size or sum(length > 1 for length in shape) > 1:
            raise ImgconvError(
                f"{tensor.origin} has shape {tensor.shape}, but --predictions needs a row of scores or a class for "
                f"each of {counted(count, 'sample')}. For a map of scores, use --overlay."
            )
        self._tensor, self._labelled = tensor.reshaped((count, tensor.size // count)), labelled or []
        width = self._tensor.shape[1]
        head = self._tensor.rows(0, min(count, max(1, PEEK // width))).astype(np.float64)
        self._is_logit = bool((head < 0).any() or (head > _ROUNDED_ONE).any())
        self._is_top_k = width > 1 and tensor.dtype.kind in "iu" and tensor.dtype.itemsize > 2 and _are_ranked(head)
        self._holds_indices = self._is_top_k or (
            width == 1 and bool((np.isfinite(head) & (head == np.rint(head))).all())
        )
        classes = max(width, 2)
        fits = self._holds_indices or len(self._labelled) == classes
        if names and not self._holds_indices and len(names) != classes:
            raise ImgconvError(f"--classes names {len(names):,} classes, but {tensor.origin} scores {classes:,}.")
        self._names = names or (labelled if fits else None)
        self._judged = self._wrong = self._unjudged = 0

    def verdict(self, row: int, label: str | None) -> Verdict:
        index, chance = self._top(row)
        caption = "NaN" if index < 0 else class_name(index, self._names) + (f" ({chance:.0%})" if chance else "")
        truth = index if self._names and self._names[index : index + 1] == [label] else self._index_of(label)
        if truth is None:
            self._unjudged += 1
            return Verdict(caption)
        self._judged += 1
        self._wrong += truth != index
        return Verdict(caption, "" if truth == index else f"true: {class_name(truth, self._names)}")

    def notes(self) -> list[str]:
        notes = [f"{self._wrong:,} of {counted(self._judged, 'prediction')} drawn are wrong"] if self._judged else []
        if self._is_top_k:
            notes.append(f"took each row of {self._tensor.origin} for class indices, best first; scores must be floats")
        if self._unjudged:
            notes.append(
                f"{counted(self._unjudged, 'prediction')} not checked, for want of a label among the model's classes"
            )
        return notes

    def _top(self, row: int) -> tuple[int, float | None]:
        """The class, and its probability where that is known. Sigmoids need not add up to 1."""
        scores: Array = self._tensor.rows(row, row + 1)[0].astype(np.float64)
        if np.isnan(scores).any():
            return -1, None
        if self._holds_indices:
            return int(scores[0]), None
        if not is_float(self._tensor.dtype):  # quantised on a scale that nothing records
            return int(scores.argmax()), None
        if len(scores) == 1:
            scores = np.array([0, scores[0]] if self._is_logit else [1 - scores[0], scores[0]])
        if self._is_logit:
            scores = np.exp(np.nan_to_num(scores) - np.nan_to_num(scores.max()))
            scores /= scores.sum()
        return int(scores.argmax()), float(scores.max())

    def _index_of(self, label: str | None) -> int | None:
        """By name if the model has that name, by number if it is one, else by place in a list of equal length."""
        if label is None:
            return None
        if self._names and label in self._names:
            return self._names.index(label)
        if label.isascii() and label.isdigit():
            return int(label)
        is_renamed = self._names and len(self._names) == len(self._labelled) and not {*self._names} & {*self._labelled}
        return self._labelled.index(label) if is_renamed else None


def _are_ranked(rows: Array) -> bool:
    """As `topk` gives them, no row has a class twice. Two columns of 0 and 1 are rather one-hot."""
    return bool(rows.min() >= 0 and rows.max() > 1 and np.diff(np.sort(rows)).all())
