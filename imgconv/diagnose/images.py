"""Images as `diff` and `inspect` take them: a path, a URL, a PIL image or a Hugging Face cell."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.codecs.pages import read_page
from imgconv.containers.tensor import Tensor
from imgconv.core.errors import ImageError, ImgconvError, listed
from imgconv.core.page import Page
from imgconv.core.remote import shown
from imgconv.sources.find import find_sources
from imgconv.sources.objects import source_of
from imgconv.view.reading import is_path


def is_in_memory_image(source: Any) -> bool:
    is_cell = isinstance(source, Mapping) and bool(source.keys() & {"bytes", "path"})
    return is_cell or type(source).__module__.startswith("PIL.")


def image_files(folder: str) -> list[Path]:
    return [Path(source.path) for source in find_sources([os.fspath(folder)])]


@contextmanager
def _opened(image: Any) -> Iterator[tuple[ImageFile, str]]:
    """With its name for messages."""
    name = shown(os.fspath(image)) if is_path(image) else "the image"
    try:
        with closing(source_of(image, name).open()) as file:
            yield file, name
    except ImageError as error:
        raise ImgconvError(f"{name}: {error}") from error


def image_tensor(image: Any) -> Tensor:
    """Every page, stacked as NHWC or, where they differ in shape, end to end."""
    with _opened(image) as (file, name):
        pages = [read_page(file, index, Wanted(), {}).pixels for index in range(file.pages)]
    if len({page.shape for page in pages}) == 1:
        return Tensor.of(np.stack(pages), name)
    note = f"the pages of {name} differ in shape ({listed([page.shape for page in pages])}), so they count as one row"
    return replace(Tensor.of(np.concatenate([page.reshape(-1) for page in pages]), name), notes=(note,))


def first_page(image: Any) -> dict[bool, Page]:
    """By whether it is turned upright. The stored form is there only if it differs."""
    with _opened(image) as (file, _):
        pages = {True: read_page(file, 0, Wanted(), {})}
        if file.orientation != 1:
            pages[False] = read_page(file, 0, Wanted(orient=False), {})
    return pages
