"""Notes on how the parts of a split could come to share images."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from pathlib import PurePath

from imgconv.core.errors import counted, listed
from imgconv.pipeline.plan import SPLIT
from imgconv.pipeline.report import Outcome


def duplicates(outcomes: Mapping[str | None, Outcome]) -> Iterator[str]:
    for (one, ours), (other, theirs) in combinations(outcomes.items(), 2):
        twins = [
            (name, theirs.contents[content]) for content, name in ours.contents.items() if content in theirs.contents
        ]
        if twins:
            yield (
                f"{one} and {other} hold the same content in {counted(len(twins), 'duplicate file')}, "
                f"which leaks from one to the other: {listed([' and '.join(pair) for pair in twins], 3)}"
            )


def earlier_parts(template: str, is_earlier: Callable[[str], bool]) -> Iterator[str]:
    """`template` is the output's path, with a place for a part's name. `is_earlier` is asked of each name found."""
    first, *rest = map(re.escape, template.split(SPLIT))
    named = re.compile(first + "([^/]+)" + r"\1".join(rest))
    paths = (PurePath(path).as_posix() for path in glob.glob(glob.escape(template).replace(SPLIT, "*")))
    if left := sorted(path for path in paths if (match := named.fullmatch(path)) and is_earlier(match[1])):
        yield f"an earlier split left {listed(left)}, which may share images with the new parts; delete or redo it"
