"""Shards on an existing Dask cluster. Workers read and write the files themselves; only counts come back."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from imgconv import __version__
from imgconv.core import extras
from imgconv.core.errors import ImgconvError
from imgconv.core.remote import is_url
from imgconv.pipeline.job import Job
from imgconv.sources.source import Source

T = TypeVar("T")

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 300


def run_on_cluster(address: str, function: Callable[[Job], T], shards: Iterator[Job]) -> Iterator[T]:
    """Each shard's result, as it finishes. Dask hands a dead worker's shard to another."""
    dask = extras.require("distributed", "dask", "--scheduler")
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ImgconvError(f"no Dask scheduler answers at {address} ({error}). `dask scheduler` starts one.") from error
    with client:
        executor = client.get_executor(pure=False)
        running: set[Future[T]] = set()
        idle = 0
        try:
            while True:
                threads = sum(client.nthreads().values())
                for shard in islice(shards, max(0, 2 * threads + 2 - len(running))):
                    running.add(executor.submit(_on_worker, function, _from_anywhere(shard), __version__))
                if not running:
                    return
                idle = 0 if threads else idle + 1
                if idle > NO_WORKER_SECONDS:
                    raise ImgconvError(f"the cluster at {address} has no worker. `dask worker {address}` adds one.")
                done, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                for future in done:
                    yield future.result()
        except ImgconvError:
            raise
        except Exception as error:  # a lost scheduler, a shard that kills every worker, a worker without imgconv
            raise ImgconvError(
                f"the cluster at {address} failed ({type(error).__name__}: {' '.join(str(error).split())}). "
                "Finished shards are kept, so the same command goes on from there."
            ) from error


def _from_anywhere(job: Job) -> Job:
    """Workers have other working folders, and each of their threads takes a shard of its own."""

    def absolute(part: Any) -> Any:
        return part.absolute() if isinstance(part, Source) else part

    items = [
        item._replace(source=item.source.bare().absolute(), annotations=tuple(map(absolute, item.annotations)))
        for item in job.items
    ]
    return replace(job, items=items, output=job.output.absolute(), settings=replace(job.settings, jobs=1))


def _on_worker(function: Callable[[Job], T], job: Job, version: str) -> T:
    if version != __version__:
        raise ImgconvError(f"a worker has imgconv {__version__}, but this is {version}. Install the same on all.")
    for place in (job.output.folder, next(iter(job.items)).source.home):
        if not (is_url(place) or os.path.exists(str(place))):
            raise ImgconvError(f"a worker cannot see {place}. --scheduler needs a shared file system, or URLs.")
    return function(job)
