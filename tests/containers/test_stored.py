"""Outputs of each format version, kept in tests/stored/. Every later version must open them, whole.

They hold cat/a.png and dog/b.png, 3 x 2 pixels, whose bytes count up in 7s from 0 and from 126. They were
written with `--color bgr --mean 0.5 --std 0.25 --bias bias.npy --labels folders --masks masks`.
Never rewrite them: add a folder for a new version.
"""

import numpy as np
import pytest
from support import ROOT, picture, same

from imgconv import Recipe, inspect

STORED = ROOT / "tests" / "stored"
PIXELS = (np.arange(36, dtype=np.uint8) * 7).reshape(2, 2, 3, 3)
OUTPUTS = [
    "a.npy",
    "b.npz",
    "c.npz",
    "d.safetensors",
    "e.raw",
    "folder",
    "raw_folder",
    "f.index.json",
    "g.index.json",
    "h.index.json",
]


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.iterdir()))
@pytest.mark.parametrize("name", OUTPUTS)
def test_stored_output_opens_with_its_names_recipe_and_classes(cli, version, name):
    path = STORED / version / name
    assert "note:" not in cli("to-image -o out/", path).err
    same(np.stack([picture("out/cat/a.png"), picture("out/dog/b.png")]), PIXELS)
    recipe = Recipe.like(path)
    assert (recipe.color, recipe.std, recipe.bias.shape) == ("bgr", (0.25,), (1, 2, 3))
    assert next(list(info.class_counts) for info in inspect(path).arrays if info.class_counts) == ["cat", "dog"]


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.iterdir()))
def test_stored_labels_masks_and_one_hot_rows_open(cli, version):
    folder = STORED / version
    assert cli("onehot --decode", folder / "onehot.npy").out.split() == ["cat", "dog"]
    for labels, masks in (
        ("a.labels.npy", "a.masks.npy"),
        ("b.npz", "b.npz:masks"),
        ("g.index.json", "g.index.json:masks"),
    ):
        assert cli("onehot --json", folder / labels).json["class_counts"] == {"cat": 1, "dog": 1}
        cli("to-image -o out/", folder / masks)
        same(picture("out/dog/b.png"), PIXELS[1, ..., 0])
