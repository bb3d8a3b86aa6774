"""An ordered, bounded queue of conversions. Threads suit photos; tiny images go to processes."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from imgconv.core.threads import keep_freed_memory, submit, worker_count
from imgconv.pipeline.budget import Budget
from imgconv.pipeline.chunks import Chunk
from imgconv.pipeline.converter import FULL_CHUNK, Converter
from imgconv.sources.source import Source

if TYPE_CHECKING:
    from imgconv.pipeline.processes import Processes


_CHUNK_WEIGHT = 1 << 23
_CHUNK_SOURCES = 256
_CHUNK_DATA = 1 << 22
_TINY = 1 << 18
_WORTH_FORKING, _WORTH_SPAWNING = 500, 10_000


class _Task(NamedTuple):
    ticket: int
    sources: list[Source]
    future: Future[list[Chunk]]


class _Feed:
    """Cuts the sources into chunks, sized by how heavy the last ones were."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = iter(sources)
        self._returned: deque[Source] = deque()
        self.size = 1

    def take(self) -> list[Source]:
        taken: list[Source] = []
        data = 0
        while len(taken) < self.size and data < _CHUNK_DATA:
            source = self._returned.popleft() if self._returned else next(self._sources, None)
            if source is None:
                break
            taken.append(source)
            data += len(source.data or b"")
        return taken

    def give_back(self, sources: list[Source]) -> None:
        self._returned.extendleft(reversed(sources))

    def learn(self, chunk: Chunk) -> None:
        each = max(chunk.weight, chunk.held, 1) / max(chunk.done, 1)
        self.size = max(1, min(int(_CHUNK_WEIGHT / each), _CHUNK_SOURCES, 8 * self.size))


def convert_in_order(
    converter: Converter, sources: Iterable[Source], count: int | None, jobs: int, memory: int
) -> Generator[tuple[list[Source], Chunk], None, None]:
    """Each chunk with the sources that it dealt with, in their order."""
    keep_freed_memory()
    feed = _Feed(sources)
    weight = 0
    # One worker needs no queue. With more, the first image that converts decides what kind they are.
    while (jobs == 1 or not weight or count == 1) and (taken := feed.take()):
        chunk = converter.chunk(taken)
        feed.give_back(taken[chunk.done :])
        weight = max(chunk.weight, chunk.held) // chunk.done if len(chunk.failures) < chunk.done else 0
        if weight or jobs == 1:
            feed.learn(chunk)
        yield taken[: chunk.done], chunk
    if jobs > 1 and weight and count != 1:
        with ExitStack() as stack:
            processes = _processes(converter, weight, count, jobs, memory)
            if processes:
                stack.callback(processes.close)
            yield from _queued(converter, processes, feed, jobs, Budget(memory))


def _processes(converter: Converter, weight: int, count: int | None, jobs: int, memory: int) -> "Processes | None":
    if weight > _TINY or not converter.is_portable or (count is not None and count < _WORTH_FORKING):
        return None
    from imgconv.pipeline import processes

    worth = _WORTH_FORKING if processes.can_fork() else _WORTH_SPAWNING
    if count is not None and count < worth:
        return None
    wanted = min(jobs, worker_count(None) + 1, count // _CHUNK_SOURCES + 1 if count else jobs)
    return processes.Processes(converter, wanted, max(memory // wanted, FULL_CHUNK))


def _queued(
    converter: Converter, processes: "Processes | None", feed: _Feed, jobs: int, budget: Budget
) -> Iterator[tuple[list[Source], Chunk]]:
    def work(ticket: int, sources: list[Source]) -> list[Chunk]:
        chunks = [processes.chunk(sources)] if processes and len(sources) > 1 else []
        if not chunks or (chunks[0].done < len(sources) and chunks[0].held <= FULL_CHUNK):
            rest = sources[chunks[0].done :] if chunks else sources
            chunks.append(converter.chunk(rest, partial(budget.admit, ticket)))
        budget.settle(ticket, sum(chunk.held for chunk in chunks) + _data_bytes(sources))
        return chunks

    def drop(tasks: Iterable[_Task]) -> None:
        for task in reversed(list(tasks)):
            task.future.cancel()
            budget.close(task.ticket)
            feed.give_back(task.sources)

    executor = ThreadPoolExecutor(jobs)
    pending: deque[_Task] = deque()
    try:
        while True:
            while len(pending) < 2 * jobs + 1 and (budget.used < budget.limit // 2 or len(pending) < 2):
                if not (taken := feed.take()):
                    break
                ticket = budget.open()
                budget.settle(ticket, _data_bytes(taken))
                pending.append(_Task(ticket, taken, submit(executor, work, ticket, taken)))
            if not pending:
                return
            ticket, left, future = pending[0]
            budget.hurry(ticket)
            for chunk in future.result():
                feed.learn(chunk)
                yield left[: chunk.done], chunk
                left = left[chunk.done :]
            pending.popleft()
            budget.close(ticket)
            if left:  # the images have grown, so the chunks behind this one are too long as well
                drop(pending)
                pending.clear()
                feed.give_back(left)
    finally:
        drop(pending)
        executor.shutdown(wait=False, cancel_futures=True)


def _data_bytes(sources: list[Source]) -> int:
    return sum(len(source.data) for source in sources if source.data)
