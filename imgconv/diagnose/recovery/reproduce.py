"""An image against a tensor: the flags that turn one into the other."""

import os
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.frames import Frames
from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.core.errors import ImgconvError
from imgconv.core.page import Page
from imgconv.core.remote import shown
from imgconv.diagnose.difference import Comparison
from imgconv.diagnose.gap import Tolerance
from imgconv.diagnose.images import first_page
from imgconv.diagnose.measures import standardised
from imgconv.diagnose.pair import compare_pair
from imgconv.diagnose.recovery.geometries import plain_likeness
from imgconv.diagnose.recovery.search import Search
from imgconv.diagnose.recovery.target import Preview, Target
from imgconv.diagnose.sides import Side
from imgconv.view.reading import is_path

_MOST_SEARCHED = 256
_OTHER_ORDER = {"nchw": "nhwc", "nhwc": "nchw", "chw": "hwc", "hwc": "chw"}


@np.errstate(all="ignore")
def reproduce(image: Side, side: Side, tolerance: Tolerance) -> Comparison:
    """The nearest conversion of the image, against the sample that it stands for."""
    if side.is_folder:
        raise ImgconvError(f"{side.source} is a folder, but {image.name} is one image. Name one file in it.")
    tensor, view = side.main(), side.view
    if isinstance(tensor, NeedsShape):
        tensor = tensor.guessed()
    pages, declared = first_page(image.source), view.frames(tensor)
    if not tensor.size or declared.image.depth > 1:
        raise ImgconvError(f"{tensor.origin} has shape {tensor.shape}, which no single image gives.")
    samples = notation.select("--select", view.select, declared.count, "samples")
    notes = list(tensor.notes)
    if len(samples) > _MOST_SEARCHED:
        notes.append(f"looked at the first {_MOST_SEARCHED} samples only; --select picks another")
    target = _likeliest(pages[True], declared, samples[:_MOST_SEARCHED])
    frames = replace(declared, layout=target.layout)
    known = [recipe for recipe in (view.recipe, tensor.manifest and tensor.manifest.recipe) if recipe]
    nearest = Search(pages, target, tolerance).nearest(known)
    if nearest is None:
        raise ImgconvError(
            f"no conversion of the image has the {frames.image.channels} channels of {tensor.origin}. Check --layout."
        )
    if frames.count > 1:
        notes.append(f"compared the image with sample {target.sample} of {frames.count:,} (--select)")
    if not nearest.is_accepted and abs(np.sum(standardised(nearest.values) * standardised(target.values))) < 0.5:
        notes.append("the tensor does not look like this image under any conversion that was tried")
    ours = frames.selected([target.sample])
    ours = replace(ours, tensor=Tensor.of(nearest.values.reshape(ours.tensor.shape), "the image"))
    comparison = compare_pair(ours, declared.selected([target.sample]), tolerance)
    comparison.difference.flags = nearest.flags()
    comparison.difference.image = shown(os.fspath(image.source)) if is_path(image.source) else None
    comparison.difference.notes[:0] = notes
    return comparison


def _likeliest(page: Page, declared: Frames, samples: Sequence[int]) -> Target:
    """The sample that shows the image. Its bytes may be HWC under a CHW shape, or the reverse."""
    preview = Preview(page, (declared.image.width, declared.image.height))

    def best_of(frames: Frames) -> tuple[float, Target]:
        targets = (Target(frames, sample) for sample in samples)
        return max(((round(plain_likeness(target, preview), 3), target) for target in targets), key=itemgetter(0))

    likeness, target = best_of(declared)
    if likeness < 0.9 and declared.layout in _OTHER_ORDER and declared.image.channels > 1:
        reordered_likeness, reordered = best_of(replace(declared, layout=_OTHER_ORDER[declared.layout]))
        if reordered_likeness > max(likeness + 0.1, 0.5):
            return reordered
    return target
