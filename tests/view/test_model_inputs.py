"""A model's recipe is undone, whichever steps it has."""

import numpy as np
import pytest
from support import SAMPLES, picture, same, save, scene

from imgconv import Recipe, to_images

ROWS = "--patchify 4,2,2 --mean 0.5 --std 0.25"


@pytest.mark.parametrize("output", ["x.npz", "x.npy", "x.safetensors", "x/"])
@pytest.mark.parametrize("sizes", [[(16, 24)], [(16, 24)] * 2, [(16, 24), (32, 8)]])
def test_rows_of_patches_become_their_pictures_again(cli, output, sizes):
    images = [scene(*size, seed) for seed, size in enumerate(sizes)]
    for index, image in enumerate(images):
        save(f"in/{index}.bmp", image)
    cli(f"to-npy in {ROWS} -o {output}")
    cli(f"to-image {output} -o out/")
    for index, image in enumerate(images):
        same(picture(f"out/{index}.png"), image)
    assert cli(f"grid {output} -o out.png --json").json["tiles"] == len(images)


def test_rows_without_a_manifest_take_their_sizes_from_the_models_grid(cli):
    cli(f"to-npy {ROWS} -o x.npz", save("a.png", scene(16, 24)))
    stored = np.load("x.npz")
    np.savez("dump.npz", pixel_values=stored["images"], image_grid_thw=stored["image_grid_thw"])
    same(np.asarray(to_images("dump.npz:pixel_values", recipe=Recipe.like("x.npz"))[0]), scene(16, 24))
    np.save("bare.npy", stored["images"])
    assert "image_grid_thw" in cli("to-image bare.npy --like x.npz -o out.png", code=1).err


def test_bare_bytes_are_drawn_by_a_confident_guess_aloud(cli):
    image = picture(SAMPLES / "mountains/dawn.jpg")
    (image.transpose(2, 0, 1) / np.float32(255)).tofile("x.bin")
    assert "--shape" in cli("to-image x.bin -o out.png").err
    same(picture("out.png"), image)
    assert "--dtype float32" in cli("grid x.bin -o out.png").err
    np.random.default_rng(0).integers(0, 256, 30_000, np.uint8).tofile("noise.bin")
    assert "--shape" in cli("to-image noise.bin -o out.png", code=2).err
