"""Shards on an existing Dask cluster. Workers read and write the shared file system; only counts come back."""

import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import islice

from imgconv import __version__
from imgconv.core import extras
from imgconv.core.errors import ImgconvError
from imgconv.pipeline.shards import Shard, Summary, write_shard

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 300


def write_on_cluster(address: str, shards: Iterator[Shard]) -> Iterator[Summary]:
    """Each shard's summary, as it finishes. Dask hands a dead worker's shard to another."""
    dask = extras.require("distributed", "dask", "--scheduler")
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ImgconvError(f"no Dask scheduler answers at {address} ({error}). `dask scheduler` starts one.") from error
    with client:
        executor = client.get_executor(pure=False)
        running: set[Future[Summary]] = set()
        idle = 0
        try:
            while True:
                threads = sum(client.nthreads().values())
                for shard in islice(shards, max(0, 2 * threads + 2 - len(running))):
                    running.add(executor.submit(_on_worker, _from_anywhere(shard), __version__))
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


def _from_anywhere(shard: Shard) -> Shard:
    """Workers have other working folders, and each of their threads takes a shard of its own."""
    here = os.path.join(os.getcwd(), "")
    bases = {base: os.path.join(here, base) for base in {source.base for source in shard.sources}}
    sources = [
        source._replace(
            base=bases[source.base],
            mask=source.mask and os.path.join(here, source.mask),
            member=source.member and source.member._replace(archive=os.path.join(here, source.member.archive)),
        )
        for source in shard.sources
    ]
    output = replace(shard.job.output, path=shard.job.output.path.absolute())
    return replace(shard, sources=sources, job=replace(shard.job, output=output, jobs=1))


def _on_worker(shard: Shard, version: str) -> Summary:
    if version != __version__:
        raise ImgconvError(f"a worker has imgconv {__version__}, but this is {version}. Install the same on all.")
    first = shard.sources[0]
    for folder in (shard.job.output.folder, first.member.archive if first.member else first.base):
        if not os.path.exists(folder):
            raise ImgconvError(f"a worker cannot see {folder}. --scheduler needs a shared file system.")
    return write_shard(shard)
