"""What travels with an image: how it is paired with a source, follows the geometry, and becomes arrays."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

from imgconv.codecs.base import ImageFile
from imgconv.containers.manifest import Manifest
from imgconv.core.losses import Losses
from imgconv.core.page import Array
from imgconv.sources.source import Source
from imgconv.transform.sample import Origin, Transform
from imgconv.transform.windows import Cut


class Placed(NamedTuple):
    """A sample that a worker has just made, for its fields to follow."""

    origin: Origin
    transform: Transform
    file: ImageFile
    page: int
    """The sample's page, or its time point under `--pages axes`."""
    planes: Sequence[int]
    """The pages, or Z planes, that it was made from."""
    cut: Cut | None
    losses: dict[str, int]


class Rows(NamedTuple):
    """More rows for one of the output's arrays."""

    name: str
    block: Array
    samples: str | None = None
    """Where a sample may have any number of rows, as of boxes: the array that gives each row's sample."""


class Field:
    """A kind of annotation. The methods are called in the order that they stand here, and all but `pair` are optional.

    An annotation is what `pair` finds for one source. It is either a `Source`, whose content is then hashed with the
    image's, or small plain data (text, numbers, bytes, tuples) whose `repr` changes when it does.
    """

    follows: ClassVar[bool] = False
    """Whether workers call `load` and `follow`."""
    arrays: tuple[str, ...] = ()
    """The names of the arrays that it adds to an output."""
    sentences: ClassVar[dict[str, tuple[str, str]]] = {}
    """For each kind of loss that it counts, the noun and the note."""

    index: Any = None
    """Whatever only `pair` and `settle` need, however large. It is never sent to a worker."""

    def owns(self, source: Source) -> bool:
        """Whether a listed file is one of its annotations, and so not an image to convert."""
        return False

    def pair(self, source: Source) -> Any:
        """The source's annotation. An ImageError says why it has none, and fails or skips that image."""
        raise NotImplementedError

    def settle(self) -> None:
        """Called once, when every source of every split has been paired: the time to fix the order of classes."""

    def stratum(self, annotation: Any) -> Hashable:
        """What `--split` spreads evenly over the parts, or None."""
        return None

    def describe(self) -> Any:
        """As JSON, all that decides its arrays besides the annotations. Earlier results are reused if it is equal."""
        return None

    def load(self, annotation: Any, transform: Transform) -> AbstractContextManager[Any]:
        """In a worker, once for each source: what `follow` will be given."""
        return nullcontext(annotation)

    def follow(self, loaded: Any, placed: Placed) -> dict[str, Array]:
        """In a worker, for each sample: its arrays by name, the same shape for all. It may raise an ImageError."""
        return {}

    def finish(
        self, annotations: Sequence[Any], origins: Sequence[Origin], manifest: Manifest, losses: Losses
    ) -> Iterator[Rows]:
        """Once for each output, with each sample's annotation and origin: add to the manifest, and give arrays."""
        return iter(())

    def files(self) -> Iterable[str]:
        """The local files that it reads, for the depfile and so that they are never overwritten."""
        return ()

    def folders(self) -> Iterable[str]:
        """The folders in which a new file would change its result."""
        return ()

    def notes(self) -> Iterable[str]:
        return ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"index": None}
