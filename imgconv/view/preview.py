"""A tensor's first pictures as bare tiles, for the commands that only show it in passing."""

from dataclasses import replace
from itertools import islice

from imgconv.containers.tensor import Tensor
from imgconv.core import notation
from imgconv.view import colormaps, render
from imgconv.view.interpret import interpret
from imgconv.view.options import ViewOptions
from imgconv.view.rows import as_pictures
from imgconv.view.style import Tile
from imgconv.view.subject import describe


def preview(tensor: Tensor, view: ViewOptions, most: int) -> list[Tile]:
    subject = describe(as_pictures(tensor, view)[0], replace(view, depth=8))
    selected = notation.select("--select", view.select, subject.frames.count, "samples")
    subject.samples = selected[: -(-most // subject.per_sample)]
    interpret([subject])
    palette, tally = colormaps.figure_palette(), render.Tally()
    pictures = (picture for sample in subject.drawn for picture in render.pictures(subject, sample, tally, palette))
    return [Tile(picture.pixels, picked=subject.is_labels) for picture in islice(pictures, most)]
