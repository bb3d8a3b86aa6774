"""`--incremental`: what the cache remembers of an output, and taking samples back out of that output."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from imgconv.containers.cache import read_cache, stage_cache
from imgconv.containers.manifest import Manifest, stable_hash
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.stored import Stored
from imgconv.core.layouts import ImageShape
from imgconv.core.losses import Losses
from imgconv.pipeline.decoding import Admit, Decoder, admit_all
from imgconv.pipeline.job import Job
from imgconv.pipeline.record import Record
from imgconv.pipeline.samples import Item, Key, Sample
from imgconv.transform.sample import Origin


def remember(
    staging: Staging,
    job: Job,
    key: str,
    manifest: Manifest,
    record: Record,
    digests: Sequence[str],
    arrays: Sequence[str],
) -> None:
    """Stage the cache: the rows and losses of each digest, each row's origin, and the arrays that workers made."""
    rows, losses, start = {}, {}, 0
    for item, group in groupby(record.items):
        stop = start + sum(1 for _ in group)
        rows[digests[item]] = [start, stop]
        if item in record.losses_by_item:
            losses[digests[item]] = record.losses_by_item[item]
        start = stop
    kinds = {origin: number for number, origin in enumerate(dict.fromkeys(record.origins))}
    origins = [kinds[origin] for origin in record.origins]
    document = {
        "key": key,
        "plan": stable_hash(job.plan(), digests),
        "rows": rows,
        "losses": losses,
        "totals": [record.losses.counts, record.losses.examples],
        "kinds": list(kinds),
        "origins": origins,
        "arrays": arrays,
    }
    stage_cache(staging, job.output, manifest, document)


class Previous:
    """An earlier output that was made in the same way, and has not been touched since."""

    def __init__(self, stored: Stored, document: dict[str, Any]) -> None:
        self.stored, self.manifest = stored, stored.manifest
        self.plan: str = document["plan"]
        self.losses = Losses(*map(dict, document["totals"]))
        self._arrays = list(document["arrays"])
        self._rows = {digest: range(*span) for digest, span in document["rows"].items()} if stored.readable else {}
        self._losses = {self._rows[d].start: dict(lost) for d, lost in document["losses"].items() if d in self._rows}
        kinds = [Origin(ImageShape(*image), *map(_tuples, rest)) for image, *rest in document["kinds"]]
        self._origins = [kinds[number] for number in document["origins"]]

    @classmethod
    def find(cls, output: Output, key: str) -> "Previous | None":
        """The cache only ever saves work, so one that cannot be used is the same as none."""
        cache = read_cache(output, key)
        try:
            return cache and cls(*cache)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            return None

    def marked(self, items: Sequence[Item], digests: Sequence[str]) -> list[Item]:
        """The items, each with its rows in this output if its content is there."""
        return [item._replace(rows=self._rows.get(digest)) for item, digest in zip(items, digests, strict=True)]

    def reuser(self, decoder: Decoder) -> "Reuser":
        return Reuser(self, decoder)

    def samples(self, rows: range, losses: dict[str, int]) -> Iterator[Sample]:
        losses.update(self._losses.get(rows.start, {}))
        manifest = self.manifest
        for row in rows:
            arrays = self.stored.arrays(row)
            page = manifest.pages[row] if manifest.pages else 0
            orientation = manifest.orientations[row] if manifest.orientations else 1
            size = manifest.source_bytes[row] if manifest.source_bytes else 0
            yield Sample(
                {name: arrays[name] for name in self._arrays}, Key(self._origins[row], page, orientation, size)
            )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


class Reuser:
    """Copies the samples of the items that have rows, and decodes the others."""

    is_portable = False

    def __init__(self, previous: Previous, decoder: Decoder) -> None:
        self.previous, self.decoder = previous, decoder

    def samples(self, item: Item, losses: dict[str, int], admit: Admit = admit_all) -> Iterable[Sample]:
        return self.previous.samples(item.rows, losses) if item.rows else self.decoder.samples(item, losses, admit)
