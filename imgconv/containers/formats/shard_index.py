"""The `.index.json` of a sharded output. It holds no values: `shards.py` joins the files that it names."""

from imgconv.containers.base import Container, Rank
from imgconv.containers.storage import File

INDEX_SUFFIX = ".index.json"


class ShardIndex(Container):
    name = "shard index"
    suffixes = (INDEX_SUFFIX,)
    rank = Rank.NEVER
    holds_many = True

    def recognises(self, file: File) -> bool:
        return False  # its shards are found from its path, so its name tells it
