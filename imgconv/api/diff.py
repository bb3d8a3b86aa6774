"""`imgconv.diff`: whether two tensors agree and why not, or which flags turn an image into a tensor."""

from typing import Any

from imgconv.core.text import PathLike
from imgconv.diagnose.comparison import compare
from imgconv.diagnose.difference import Difference
from imgconv.diagnose.gap import Tolerance
from imgconv.diagnose.sides import parse_sides
from imgconv.view.reading import is_path
from imgconv.view.saving import format_of

__all__ = ["Difference", "diff"]


def diff(
    a: Any,
    b: Any,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    min_cosine: float | None = None,
    output: PathLike | None = None,
    **reading: Any,
) -> Difference:
    """Compare two tensors, two sets of layer dumps, or an image and a tensor.

    Each of `a` and `b` is an array, a torch tensor, a PIL image, a Hugging Face image cell, or the path of a
    file or a folder. Values differ where they are more than `atol + rtol * |b|` apart; both default to 0.
    `min_cosine` is the least cosine similarity that counts as equal, and alone it replaces them. `output` is
    an image file in which to save A, B and a heat map.

    The other keywords are the reading flags of `imgconv diff`. `shape`, `dtype`, `key`, `layout`, `quantize`,
    `offset`, `row_stride` and `byte_order` describe B, and `a_shape` and so on describe A.
    """
    tolerance = Tolerance.parse(atol, rtol, min_cosine)
    if output is not None:
        format_of(output)
    one, other = parse_sides(a, b, reading)
    comparison = compare(one, other, tolerance)
    if output is not None:
        from imgconv.diagnose.pictures import save_difference

        save_difference(comparison, other.view, output, [source for source in (a, b) if is_path(source)])
    return comparison.difference
