"""`--overlay`: classes as translucent colours on a picture, or a map of numbers as heat."""

from dataclasses import replace

import numpy as np

from imgconv.core.errors import ImgconvError
from imgconv.core.page import Array, is_float
from imgconv.transform.inverse import Normalisation
from imgconv.view import colormaps, render, roles, sampling
from imgconv.view.render import Part, Tally
from imgconv.view.roles import Specimen
from imgconv.view.series import Entry, Series
from imgconv.view.subject import Subject

_FEW_CLASSES = 64
_INSIDE_REGIONS = 0.7
"""The share of a mask's pixels, background aside, that equal their neighbour."""
_ONE_CHANNEL = "pick one as in 'MAP[channels=0]', or fold them as in 'MAP[project=max]'"
_OUTLINED_FROM = 96
_SCORES_AT_ONCE = 1 << 23


def prepare(overlay: Series, under: list[Series]) -> None:
    """Settle whether the overlay is classes, scores or heat, and take its flags off the pictures `under` it."""
    roles.drop(overlay, "layout", "shape", "select", "sample", "seed", *roles.PICTURE_FLAGS)
    if any(roles.mixes_channels(series.view) for series in under):
        roles.drop(overlay, "channels")
    tensor, view, count = overlay.specimen(), overlay.view, sum(series.count for series in under)
    if not (view.layout or view.shape or tensor.manifest) and len(tensor.shape) == 3 and tensor.shape[0] == count > 1:
        view = replace(view, layout="nhw")
    specimen = Specimen.of(tensor, replace(view, argmax=True, cmap=None))
    is_colored = specimen.frames.image.channels in (3, 4) and tensor.dtype == np.uint8 and specimen.probe.max() > 1
    is_picked = (view.channels or "").lstrip("-").isdigit()
    if is_colored and not is_picked:
        view = replace(view, cmap=None)
    elif specimen.is_grey or is_picked or overlay.own_flags & {"project", "cmap"}:
        if not (view.cmap or view.argmax):
            is_mask = view.color == "index" or _holds_classes(specimen)
            view = replace(view, color="index") if is_mask else replace(view, cmap="magma")
    else:
        if not view.argmax:
            overlay.notes.append(f"took the channels of {tensor.origin} for class scores; for heat, {_ONE_CHANNEL}")
        view = replace(view, argmax=True, cmap=None)
    overlay.view = view
    roles.divide_flags(under, {overlay: specimen._replace(view=view)})


def _holds_classes(specimen: Specimen) -> bool:
    """Whole numbers that are few, or that fill regions as instances do. A depth in millimetres does neither."""
    values = np.unique(specimen.probe)
    if is_float(specimen.frames.tensor.dtype) and (len(values) == 1 or (values != np.rint(values)).any()):
        return False
    if len(values) <= _FEW_CLASSES:
        return True
    if specimen.frames.tensor.dtype.itemsize == 1:  # heat that was enlarged and saved in 8 bits has flat regions too
        return False
    planes = specimen.frames.planes(0)
    is_inside = (planes[..., 1:] == planes[..., :-1])[planes[..., 1:] != 0]
    return bool(is_inside.sum() > _INSIDE_REGIONS * is_inside.size)


def spot_black_and_white(subjects: list[Subject], notes: list[str]) -> None:
    """In masks that hold only 0 and 255, 255 is the class and not the ignore index."""
    masks = [subject for subject in subjects if subject.is_labels and not subject.options.argmax]
    stored = (subject.stored(sample) for subject in masks for sample in subject.samples)
    if masks and all(((values == 0) | (values == 255)).all() for values in stored):
        for subject in masks:
            subject.normalisation = Normalisation(std=(1 / 255,))
        notes.append(f"{masks[0].origin} holds only 0 and 255, so 255 is drawn as class 1")


def note_other_shape(picture: Subject, overlay: Subject, notes: list[str]) -> None:
    """A coarse map's sides are rounded, so they may be off by one of its pixels."""
    (height, width), (rows, columns) = picture.frames.image[2:], overlay.frames.image[2:]
    if rows != columns and abs(columns * height - rows * width) > max(height, width):
        notes.append(
            f"stretched maps of {columns}x{rows} over pictures of {width}x{height}; "
            "if the pictures were cropped or padded, `imgconv to-npy --masks` does the same to the maps"
        )


def laid_over(pixels: Array, entry: Entry, plane: int, opacity: float, tally: Tally) -> Array:
    """8-bit pixels with a map's entry on them, at the finer of the two resolutions."""
    subject = entry.subject
    if subject.apart:
        raise ImgconvError(f"{subject.origin} has {len(subject.channels)} channels to lay over one: {_ONE_CHANNEL}.")
    values = subject.values(entry.sample)
    if plane >= values.shape[1] > 1:
        raise ImgconvError(f"{subject.origin} has {values.shape[1]} planes, fewer than the pictures under it.")
    values = values[:, min(plane, values.shape[1] - 1)]
    zoom = max(1, values.shape[1] // pixels.shape[0], values.shape[2] // pixels.shape[1])
    pixels = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    rows, columns = (sampling.centres(pixels.shape[axis], values.shape[axis + 1]) for axis in (0, 1))
    if subject.is_labels:
        colors, cover = _classes(entry, values, rows, columns, opacity, tally)
    else:
        enlarged = sampling.bilinear(values, rows, columns)
        colors = render.picture(subject, entry.sample, Part(0, None, ""), enlarged, tally).pixels[..., :3]
        cover = np.full(pixels.shape[:2], opacity, np.float32)
    under = pixels[..., :3].astype(np.float32)
    return np.asarray(np.rint(under + (colors - under) * cover[..., None]), np.uint8)


def _classes(
    entry: Entry, values: Array, rows: Array, columns: Array, opacity: float, tally: Tally
) -> tuple[Array, Array]:
    """The colours, and how much of the picture each covers. Class 0 and the ignore indices stay clear."""
    subject = entry.subject
    if not subject.holds_indices:  # enlarged before they are decided, as models do
        bands = np.array_split(rows, min(len(rows), len(values) * len(rows) * len(columns) // _SCORES_AT_ONCE + 1))
        decided = np.concatenate(
            [render.decided(subject, sampling.bilinear(values, band, columns))[0] for band in bands]
        )
    else:
        decided = sampling.nearest(values[0], rows, columns)
    own = Tally()
    indices, _ = render.indices_of(decided, own)
    own.labels = {index for index in own.labels if index > 0 and index != 255}
    tally.add(own)
    is_drawn = (indices > 0) & (indices != 255)
    cover = np.where(_outlines(indices), max(opacity, 0.95), opacity) * is_drawn
    return colormaps.label_colors(indices, colormaps.figure_palette()), cover.astype(np.float32)


def _outlines(indices: Array) -> Array:
    """The pixels of each region that lie on its border. A tiny picture would be all border, so it has none."""
    edges = np.zeros(indices.shape, bool)
    if max(indices.shape) >= _OUTLINED_FROM:
        width = max(indices.shape) // 300 + 1
        for own, marks in ((indices, edges), (indices.T, edges.T)):
            differs = own[width:] != own[:-width]
            marks[width:] |= differs
            marks[:-width] |= differs
    return edges
