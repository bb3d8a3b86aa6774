"""The boxes that to-npy stored with its samples."""

import numpy as np

from imgconv.containers.stored import Stored
from imgconv.view import colormaps
from imgconv.view.keys import class_name
from imgconv.view.series import Entry, Series
from imgconv.view.style import Box


def stored_boxes(series: Series, entries: list[Entry], names: list[str] | None) -> dict[int, list[Box]]:
    """By row. `names` take the place of the manifest's."""
    subject = entries[0].subject if entries else None
    manifest = subject and subject.manifest
    if not (subject and manifest and series.path) or "boxes" not in manifest.arrays or subject.is_labels:
        return {}
    if len(entries) == 1 and manifest.paths and series.path == subject.origin:
        return {}  # one file of a folder output, which holds its boxes in other files
    stored, boxes = Stored.open(series.path), {}
    for entry in entries:
        arrays, image = stored.arrays(entry.row), entry.subject.frames.image
        shares = arrays["boxes"].reshape(-1, 4) / np.array([image.width, image.height] * 2)
        boxes[entry.row] = [
            # Colour 0 is the backgrounds' near-black.
            Box(tuple(corners), colormaps.figure_color(label + 1), class_name(label, names or manifest.box_classes))
            for corners, label in zip(shares.tolist(), arrays["box_labels"].reshape(-1).tolist(), strict=True)
        ]
    return boxes
