"""Of several tensors in one mosaic, which are pictures and which are maps of classes or scores."""

from dataclasses import replace

import numpy as np

from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImgconvError, listed
from imgconv.view import levels
from imgconv.view.axes import Frames, find_axes
from imgconv.view.options import ViewOptions
from imgconv.view.viewer import Viewer


def viewers_by_role(tensors: list[Tensor], view: ViewOptions, room: int, notes: list[str]) -> list[Viewer]:
    """`--argmax` and `--cmap` are for the maps, and the flags that undo a recipe are for the pictures."""
    frames = [_frames(tensor, view) for tensor in tensors]
    # Beside a batch of three or four, (3, H, W) is that many masks rather than one colour picture.
    counts = {found.count for found in frames if found and found.count > 1}
    stacks = [bool(f and f.guessed and f.layout == "chw" and f.image.channels in counts) for f in frames]
    views = [replace(view, layout="nhw") if is_stack else view for is_stack in stacks]
    frames = list(map(_frames, tensors, views))
    pictures = [found is not None and _is_picture(found, view) for found in frames]
    if view.argmax and all(pictures):
        pictures = [index == 0 for index in range(len(tensors))]
    for_pictures = replace(view, argmax=False, cmap=None)
    for_maps = replace(view, color=None, mean=None, std=None, recipe=None) if any(pictures) else view
    if (view.argmax or view.cmap) and all(pictures):
        for_pictures = view
    elif (view.argmax or view.cmap) and any(pictures):
        names = [tensor.origin for tensor, is_picture in zip(tensors, pictures, strict=True) if is_picture]
        notes.append(f"took {listed(names)} for pictures, which --argmax and --cmap leave as they are")
    viewers = []
    for tensor, found, is_picture, read_as in zip(tensors, frames, pictures, views, strict=True):
        own = replace(for_pictures if is_picture else for_maps, layout=read_as.layout)
        viewers.append(
            Viewer(tensor, replace(own, layout=None, shape=None) if not found and any(frames) else own, room)
        )
    return viewers


def _frames(tensor: Tensor, view: ViewOptions) -> Frames | None:
    """None where a --layout or --shape is meant for the other tensors."""
    try:
        return find_axes(tensor, replace(view, color=None)) if tensor.size else None
    except ImgconvError:
        return None


def _is_picture(frames: Frames, view: ViewOptions) -> bool:
    manifest, channels = frames.tensor.manifest, frames.image.channels
    if manifest and manifest.recipe:
        return manifest.recipe.color != "index"
    if channels not in (1, 3, 4):
        return False
    if not view.argmax and view.cmap != "labels":
        return channels > 1
    probe = frames.probe(0).astype(np.float64)
    if channels == 1:  # a map has few values, or scores outside any picture's range
        is_varied = len(np.unique(probe)) > 32
        return is_varied and (not view.argmax or frames.tensor.dtype.kind != "f" or _has_steps(probe))
    if np.allclose(probe.sum(axis=0), 1, atol=0.01):
        return False
    known = levels.guess(frames.tensor.dtype, *levels.extremes([probe]), probe).span is not None
    return known or not view.argmax or bool(view.mean or view.recipe)


def _has_steps(probe: np.ndarray) -> bool:
    """Scores are all different; a picture, however scaled, repeats its levels."""
    return len(np.unique(probe)) < 0.9 * probe.size
