"""Draws docs/overlay.png. Its masks come from drawing sample_data/ again in marker colours."""

import numpy as np
from draw_samples import FOLDER, SEED, drawings, flower, mountains, planet
from PIL import Image

import imgconv

CLASSES = ["background", "stem", "petal", "mountain", "ring", "planet", "sun"]
SHOWN = ["flowers/daisy.png", "mountains/dawn.jpg", "mountains/dusk.jpg", "planets/giant.jpg"]
BLACK, RED, BLUE = (0, 0, 0), (255, 0, 0), (0, 0, 255)


def mask(image, **tests):
    red, green, blue = np.asarray(image, int).transpose(2, 0, 1)
    conditions = [test(red, green, blue) for test in tests.values()]
    return Image.fromarray(np.select(conditions, list(map(CLASSES.index, tests))).astype(np.uint8))


def flower_mask(size, rng, petals, *colors):
    image = flower(size, rng, petals, BLUE, BLUE, [BLACK, BLACK])
    return mask(image, petal=lambda r, g, b: b > 128, stem=lambda r, g, b: g > r + 30)


def mountains_mask(size, rng, *colors):
    image = mountains(size, rng, BLACK, BLACK, RED, BLUE)
    return mask(image, mountain=lambda r, g, b: b > 27, sun=lambda r, g, b: r > 190)


def planet_mask(size, rng, light, dark, ring):
    image = planet(size, rng, RED, RED, ring and (0, 255, 0))
    return mask(image, ring=lambda r, g, b: g > b + 60, planet=lambda r, g, b: (b < 12) & (r > 15))


if __name__ == "__main__":
    masks = drawings(np.random.default_rng(SEED), flower_mask, mountains_mask, planet_mask)
    recipe = imgconv.Recipe(size=200, fit="cover")
    images = imgconv.load([FOLDER / name for name in SHOWN], recipe)
    overlay = imgconv.load([masks[name] for name in SHOWN], recipe.replace(color="index", dtype="native"))
    images, overlay = np.concatenate([images, images]), np.concatenate([overlay * 0, overlay])  # a plain row on top
    imgconv.write_grid(images, FOLDER.parent / "docs/overlay.png", overlay=overlay, classes=CLASSES, cols=4, gap=6)
