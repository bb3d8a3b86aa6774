"""`imgconv.write_images`: a tensor as image files."""

import os
from dataclasses import dataclass, field
from typing import Any

from imgconv.codecs.encoders import Encoder
from imgconv.containers.output import is_folder
from imgconv.core.remote import shown
from imgconv.core.text import PathLike
from imgconv.view.album import Album, Progress
from imgconv.view.reading import Reading
from imgconv.view.saving import format_of


@dataclass
class Written:
    """What `write_images` did. These are the keys of `imgconv to-image --json`."""

    output: str
    """The file or folder, as it was given."""
    count: int
    """How many pictures were written."""
    layout: str
    """The axes that the tensor was read with."""
    range: tuple[float, float] | None
    """The numbers drawn as black and white, if all pictures and channels share them."""
    files: list[str] = field(default_factory=list, repr=False)
    """Each file that was written."""
    clipped: int = 0
    """How many values lay outside the range."""
    nonfinite: int = 0
    """How many were NaN or infinite."""
    notes: list[str] = field(default_factory=list)
    """What was assumed, and what was lost."""


def write_images(
    array: Any,
    output: PathLike,
    *,
    format: str | None = None,
    compression: int | None = None,
    quality: int | None = None,
    stitch: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    fsync: bool = False,
    progress: Progress | None = None,
    **reading: Any,
) -> Written:
    """Write an array or a tensor file as pictures, as `imgconv to-image` does.

    `output` is an image file, a folder that ends in `/`, or `-` for stdout. `format` is that of a folder's files,
    `compression` zlib's level for PNG and TIFF, and `quality` that of JPEG and WebP. `overwrite` replaces files
    that might be originals. `jobs` is the number of threads, and `fsync` flushes the files to the disk.
    `progress` is called with the number of new pictures and the total. `stitch` and the other keywords are those
    of `to_images`.
    """
    flags, many = Reading.parse(**reading), output != "-" and is_folder(output)
    format = (format or "png") if many else format_of(output, format)
    encoder = Encoder.parse(format, flags.view.depth, compression, quality)
    album, name = Album(array, flags, stitch, jobs), shown(os.fspath(output))
    if many:
        files = album.write_folder(output, encoder, fsync, overwrite, progress)
    else:
        album.write_file(output, encoder, fsync, overwrite)
        files = [] if output == "-" else [name]
    first, tally = album.subjects[0], album.tally
    span = first.spans[0] if first.spans and len(first.spans) == 1 and not first.is_labels else None
    notes = album.notes(encoder.format)
    return Written(name, album.count, first.frames.layout, span, files, tally.clipped, tally.nonfinite, notes)
