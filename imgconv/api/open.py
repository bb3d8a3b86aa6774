"""`imgconv.open`: an output as a sequence of samples."""

import operator
import os
from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

from imgconv.containers.formats.shard_index import INDEX_SUFFIX
from imgconv.containers.stored import Stored
from imgconv.core.errors import ImgconvError, UsageError, counted
from imgconv.core.remote import Location, locate
from imgconv.core.text import PathLike
from imgconv.recipe import Recipe

_KEYS = {"images": "image", "labels": "label", "masks": "mask"}


class Samples(Sequence[dict[str, Any]]):
    """The samples of an output, read from its files one at a time. It pickles as little more than its path.

    Each is a dict with `image` and `name`, and with whichever of `label`, `targets`, `mask`, `boxes` and `box_labels`
    the output has. `label` is an int, or a row for `--onehot` and `--multi`. The arrays are copies, without N.
    """

    def __init__(self, path: Location) -> None:
        self._path = path.absolute()
        self._opened: tuple[int, Stored] | None = os.getpid(), Stored.open(path)
        self._count, self._mark = len(self._opened[1]), self._opened[1].mark

    @property
    def classes(self) -> list[str] | None:
        """The names that `label` counts, in order."""
        return self._stored.manifest.classes

    @property
    def box_classes(self) -> list[str] | None:
        """The names that `box_labels` counts, in order."""
        return self._stored.manifest.box_classes

    @property
    def target_names(self) -> list[str] | None:
        """The columns that `targets` holds, in order."""
        return self._stored.manifest.target_names

    @property
    def recipe(self) -> Recipe | None:
        """How the images were converted. None for an output of `onehot`."""
        return self._stored.manifest.recipe

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> dict[str, Any] | list[dict[str, Any]]:
        if isinstance(index, slice):
            return [self[row] for row in range(self._count)[index]]
        if not -self._count <= (row := operator.index(index)) < self._count:
            raise IndexError(f"there is no sample {row} among {self._count:,}.")
        stored, row = self._stored, row % self._count
        sample: dict[str, Any] = {
            _KEYS.get(name, name): array if array.ndim else array.item() for name, array in stored.arrays(row).items()
        }
        names = stored.manifest.names
        return sample | {"name": names[row] if names else str(row)}

    def __repr__(self) -> str:
        classes = f", {counted(len(self.classes), 'class', 'classes')}" if self.classes else ""
        return f"<Samples {self._path.name}: {counted(self._count, 'sample')}{classes}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    @property
    def _stored(self) -> Stored:
        """Each process opens its own: forked workers would share the position in a compressed file's copy."""
        if self._opened is None or self._opened[0] != os.getpid():
            stored = Stored.open(self._path)
            if stored.mark != self._mark:
                raise ImgconvError(f"{self._path} has been written again since it was opened. Open it again.")
            self._opened = os.getpid(), stored
        return self._opened[1]


def open(path: PathLike) -> Samples:
    """The samples of an output, as a sequence of dicts that a torch `DataLoader` takes as it is.

    `path` is a file or a folder that `to-npy` wrote, on disk or at a URL. For shards it is their index
    (`x.index.json`), or the name that `to-npy` was given.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"path must be a path, not a {type(path).__name__}.")
    place = locate(path)
    if not place.exists() and (index := place.with_name(place.stem + INDEX_SUFFIX)).exists():
        place = index
    return Samples(place)
