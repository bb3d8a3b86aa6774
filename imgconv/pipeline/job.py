"""What is to be done: a run's settings, and each output's share of the items."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from imgconv.containers.manifest import stable_hash
from imgconv.containers.output import Output
from imgconv.core.choices import MAX_PIXELS, MEMORY_MB
from imgconv.fields.field import Field
from imgconv.pipeline.samples import Item
from imgconv.pipeline.tolerance import Tolerance
from imgconv.recipe import Recipe

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    tolerance: Tolerance = field(default_factory=Tolerance)
    max_pixels: int = MAX_PIXELS
    jobs: int = 1
    memory: int = MEMORY_MB << 20
    incremental: bool = False
    dry_run: bool = False

    def tolerating_of(self, total: int) -> "Settings":
        """For a share of `total` items. `--max-errors` counts over them all, so one share may use it all up."""
        return replace(self, tolerance=Tolerance(self.tolerance.skip, self.tolerance.allowed(total)))


@dataclass(frozen=True)
class Job:
    """One output: the whole, a part of a split, or a shard. It is all that a worker on another machine needs."""

    settings: Settings
    output: Output
    items: Iterable[Item]
    """A sequence, unless they come from a compressed tar as it is read."""
    fields: Sequence[Field] = ()
    split: str | None = None
    shard: dict[str, Any] | None = None
    """For a shard: the hash of its set's plan, and its number."""

    @property
    def total(self) -> int | None:
        return len(self.items) if isinstance(self.items, Sequence) else None

    def plan(self) -> str:
        """A hash of all that decides the output's bytes, but for what workers read."""
        settings = self.settings
        described = [settings.recipe.to_json(), self.output.describe(), settings.max_pixels, settings.tolerance.skip]
        places = [place for place, field in enumerate(self.fields) if not field.follows]
        pairs = [
            repr((item.source.name, item.problem or [item.annotations[place] for place in places]))
            for item in self.items
        ]
        fields = [(field.arrays, field.describe()) for field in self.fields]
        return stable_hash(described, fields, self.split, self.shard, pairs)
