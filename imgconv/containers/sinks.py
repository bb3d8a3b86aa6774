"""The pulled form of a writer, for callers that give all their batches at once."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from imgconv.containers import ownership
from imgconv.containers.manifest import Manifest
from imgconv.containers.output import Output
from imgconv.containers.staging import Staging
from imgconv.containers.streams import Contents, _one_hot_rows
from imgconv.containers.writers import open_writer
from imgconv.recipe import Recipe


def stage(output: Output, contents: Contents, recipe: Recipe | None, staging: Staging) -> Manifest:
    with open_writer(
        output, staging, recipe=recipe, count=contents.count, expected=contents.expected, batched=contents.batched
    ) as writer:
        first = next(contents.batches)
        writer.forecast = replace(writer.forecast, alone=not contents.labelled and first.masks is None)
        for images, masks in chain([first], contents.batches):
            writer.append(contents.name, images)
            if masks is not None:
                writer.append("masks", masks)
        manifest = contents.finish()
        if manifest.labels is not None:
            labels = np.array(manifest.labels, np.int64)
            for block in _one_hot_rows(labels, len(manifest.classes or ())).blocks if contents.onehot else [labels]:
                writer.append("labels", block)
        writer.finish(manifest)
    return manifest


def commit(output: Output, manifest: Manifest, staging: Staging) -> None:
    staging.commit()


def owned(manifest: Manifest | None, output: Output, but: Iterable[str] = ()) -> Iterator[Any]:
    return ownership.owned(output, manifest, but)
