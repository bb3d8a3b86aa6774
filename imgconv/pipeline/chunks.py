"""What a worker does: it converts a run of items, until their samples fill a chunk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple, Protocol

from imgconv.core.errors import ImageError, ImgconvError
from imgconv.pipeline.decoding import Admit, admit_all
from imgconv.pipeline.digests import Digester
from imgconv.pipeline.samples import FULL_CHUNK, Batch, Item, Sample, spilled, stacked

_WORTH_ADMITTING = 1 << 20


class Refused(Exception):
    """Raised by an Admit to end a chunk before the current item."""


class Sampler(Protocol):
    """Where an item's samples come from: a decoder, an earlier output, or a header."""

    is_portable: bool

    def samples(self, item: Item, losses: dict[str, int], admit: Admit = ...) -> Iterable[Sample]: ...


@dataclass
class Chunk:
    """The lists and dicts go by an item's position among those that the worker was given."""

    done: int = 0
    """How many items were dealt with. A chunk that fills up ends early."""
    batches: list[Batch] = field(default_factory=list)
    rest: Iterable[Batch] = ()
    """Of the last item, if it has too many samples to hold. Going through them may still raise an ImageError."""
    failures: dict[int, str] = field(default_factory=dict)
    losses: dict[int, dict[str, int]] = field(default_factory=dict)
    digests: dict[int, str] = field(default_factory=dict)
    held: int = 0
    """Bytes in memory."""
    weight: int = 0
    """Bytes decoded and produced: a measure of the work."""


class Worker(NamedTuple):
    sampler: Sampler
    digester: Digester | None = None
    streams: bool = False
    """Whether to hand over an item's first samples before its last is made. A skipped file must leave none."""
    one_sample_each: bool = True

    def chunk(self, items: list[Item], admit: Admit = admit_all) -> Chunk:
        chunk = Chunk()
        samples: list[Sample] = []
        positions: list[int] = []

        def admit_more(size: int) -> None:
            chunk.weight += size
            if size > _WORTH_ADMITTING:
                admit(chunk.held + size)

        for position, item in enumerate(items):
            losses: dict[str, int] = {}
            try:
                if self.digester and not item.rows:
                    note = partial(chunk.digests.__setitem__, position)
                    made: Iterable[Sample] = self._watched(self.digester, item, losses, admit_more, note)
                else:
                    made = self._samples(item, losses, admit_more)
                own, rest = (list(made), None) if self.one_sample_each else self._first(iter(made))
            except Refused:
                break
            except MemoryError:
                raise ImgconvError(f"there is not enough memory to convert {item.source.path}.") from None
            except ImageError as error:
                chunk.failures[position] = str(error)
                own, rest, losses = [], None, {}
            chunk.done = position + 1
            if losses or rest:
                chunk.losses[position] = losses
            if rest:
                chunk.rest = (Batch.of(sample, position) for sample in rest)
                chunk.held += chunk.weight if self.streams else 0  # its file is still open, and perhaps decoded
                break
            for sample in own:
                samples.append(sample)
                positions.append(position)
                chunk.held += sample.bytes
            if chunk.held > FULL_CHUNK:
                break
        chunk.batches = stacked(samples, positions)
        return chunk

    def _watched(
        self, digester: Digester, item: Item, losses: dict[str, int], admit: Admit, note: Callable[[str], None]
    ) -> Iterator[Sample]:
        """The item's samples. Once they have run out or failed, `note` is told the digest of what was read."""
        watch = digester.watch(item, admit)
        try:
            yield from self._samples(watch.item, losses, admit)
        except ImageError:
            note(watch.digest(failed=True))
            raise
        note(watch.digest())

    def _samples(self, item: Item, losses: dict[str, int], admit: Admit) -> Iterable[Sample]:
        if item.problem:
            raise ImageError(item.problem)
        return self.sampler.samples(item, losses, admit)

    def _first(self, samples: Iterator[Sample]) -> tuple[list[Sample], Iterator[Sample] | None]:
        """All of an item's samples or, if they are too many to hold, none and a way to go through them."""
        kept, size = [], 0
        for sample in samples:
            kept.append(sample)
            size += sample.bytes
            if size > FULL_CHUNK:
                return [], chain(kept, samples) if self.streams else spilled(chain(kept, samples))
        return kept, None
