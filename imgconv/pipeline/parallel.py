"""An ordered, bounded queue of conversions. Threads suit photos; tiny images go to processes."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from imgconv.core.threads import keep_freed_memory, submit, worker_count
from imgconv.pipeline.budget import Budget
from imgconv.pipeline.chunks import Chunk, Worker
from imgconv.pipeline.samples import FULL_CHUNK, Item

if TYPE_CHECKING:
    from imgconv.pipeline.processes import Processes


_CHUNK_WEIGHT = 12 << 20
_CHUNK_ITEMS = 256
_CHUNK_DATA = 1 << 22
_TINY = 1 << 18
_WORTH_FORKING, _WORTH_SPAWNING = 500, 10_000


class _Task(NamedTuple):
    ticket: int
    items: list[Item]
    future: Future[list[Chunk]]


class _Feed:
    """Cuts the items into chunks, sized by how heavy the last ones were."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)
        self._returned: deque[Item] = deque()
        self.size = 1

    def take(self) -> list[Item]:
        taken: list[Item] = []
        data = 0
        while len(taken) < self.size and data < _CHUNK_DATA:
            item = self._returned.popleft() if self._returned else next(self._items, None)
            if item is None:
                break
            taken.append(item)
            for file in item.files:
                data += len(file.data or b"")
        return taken

    def give_back(self, items: list[Item]) -> None:
        self._returned.extendleft(reversed(items))

    def learn(self, chunk: Chunk) -> None:
        each = max(chunk.weight, chunk.held, 1) / max(chunk.done, 1)
        self.size = max(1, min(int(_CHUNK_WEIGHT / each), _CHUNK_ITEMS, 8 * self.size))


def convert_in_order(
    worker: Worker, items: Iterable[Item], count: int | None, jobs: int, memory: int
) -> Generator[tuple[list[Item], Chunk], None, None]:
    """Each chunk with the items that it dealt with, in their order."""
    keep_freed_memory()
    feed = _Feed(items)
    weight = 0
    # One worker needs no queue. With more, the first image that converts decides what kind they are.
    while (jobs == 1 or not weight or count == 1) and (taken := feed.take()):
        chunk = worker.chunk(taken)
        feed.give_back(taken[chunk.done :])
        weight = max(chunk.weight, chunk.held) // chunk.done if len(chunk.failures) < chunk.done else 0
        if weight or jobs == 1:
            feed.learn(chunk)
        yield taken[: chunk.done], chunk
    if jobs > 1 and weight and count != 1:
        with ExitStack() as stack:
            processes = _processes(worker, weight, count, jobs, memory)
            if processes:
                stack.callback(processes.close)
            yield from _queued(worker, processes, feed, jobs, Budget(memory))


def _processes(worker: Worker, weight: int, count: int | None, jobs: int, memory: int) -> "Processes | None":
    if weight > _TINY or not worker.sampler.is_portable or (count is not None and count < _WORTH_FORKING):
        return None
    from imgconv.pipeline import processes

    worth = _WORTH_FORKING if processes.can_fork() else _WORTH_SPAWNING
    if count is not None and count < worth:
        return None
    wanted = min(jobs, worker_count(None) + 1, count // _CHUNK_ITEMS + 1 if count else jobs)
    return processes.Processes(worker, wanted, max(memory // wanted, FULL_CHUNK))


def _queued(
    worker: Worker, processes: "Processes | None", feed: _Feed, jobs: int, budget: Budget
) -> Iterator[tuple[list[Item], Chunk]]:
    def work(ticket: int, items: list[Item]) -> list[Chunk]:
        chunks = [processes.chunk(items)] if processes and len(items) > 1 else []
        if not chunks or (chunks[0].done < len(items) and chunks[0].held <= FULL_CHUNK):
            rest = items[chunks[0].done :] if chunks else items
            chunks.append(worker.chunk(rest, partial(budget.admit, ticket)))
        budget.settle(ticket, sum(chunk.held for chunk in chunks) + _data_bytes(items))
        return chunks

    def drop(tasks: Iterable[_Task]) -> None:
        for task in reversed(list(tasks)):
            task.future.cancel()
            budget.close(task.ticket)
            feed.give_back(task.items)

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


def _data_bytes(items: list[Item]) -> int:
    return sum(len(file.data) for item in items for file in item.files if file.data)
