"""Draws sample_data/: small landscapes, flowers and planets, in the formats and oddities of real folders."""

import math
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFilter

FOLDER = Path(__file__).resolve().parent.parent / "sample_data"
SEED = 7
FINE = 3  # drawn this much larger, then reduced, for smooth edges


def mix(one, other, share):
    return tuple(round(a + (b - a) * share) for a, b in zip(one, other, strict=True))


def backdrop(size, *colors):
    width, height = size[0] * FINE, size[1] * FINE
    stops = np.linspace(0, 1, len(colors))
    column = np.stack([np.interp(np.linspace(0, 1, height), stops, part) for part in np.array(colors).T], -1)
    return Image.fromarray(np.repeat(column[:, None], width, axis=1).round().astype(np.uint8))


def disc(draw, x, y, radius, color):
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), color)


def glow(image, x, y, radius, color):
    halo = Image.new("L", image.size)
    disc(ImageDraw.Draw(halo), x, y, radius * 1.7, 130)
    image.paste(color, mask=halo.filter(ImageFilter.GaussianBlur(radius * 0.7)))


def mountains(size, rng, sky, horizon, sun, rock):
    image = backdrop(size, sky, horizon, horizon)
    width, height = image.size
    x, y, radius = width * rng.uniform(0.35, 0.65), height * 0.3, min(image.size) * 0.1
    glow(image, x, y, radius, sun)
    draw = ImageDraw.Draw(image)
    disc(draw, x, y, radius, sun)
    xs = np.linspace(0, 1, 400)
    for layer in range(5):
        waves = (np.interp(xs, np.linspace(0, 1, n), rng.uniform(-1, 1, n)) / n**0.95 for n in (5, 9, 19, 47))
        ys = (0.44 + 0.105 * layer + 0.4 * sum(waves)) * height
        ridge = [*zip(xs * width, ys, strict=True), (width, height), (0, height)]
        draw.polygon(ridge, mix(horizon, rock, (layer + 1.2) / 5.6))
    for at in rng.integers(0, 400, 22):
        x, y, tall = xs[at] * width, ys[at] + 6, min(image.size) * rng.uniform(0.07, 0.14)
        for tier in range(3):
            half, base = tall * (0.26 - 0.06 * tier), y - tall * 0.27 * tier
            draw.polygon([(x - half, base), (x + half, base), (x, base - tall * 0.5)], rock)
    return image.resize(size, Image.Resampling.LANCZOS)


def flower(size, rng, petals, outer, inner, ground):
    image = (
        backdrop(size, *ground).convert("RGBA")
        if ground
        else Image.new("RGBA", (size[0] * FINE, size[1] * FINE), (240, 244, 236, 0))
    )
    draw = ImageDraw.Draw(image)
    x, y, reach = image.width / 2, image.height * 0.46, min(image.size) * 0.38

    def leaf(x, y, angle, length, breadth, color):
        steps = np.linspace(0, 1, 40)
        bulge = breadth * length * np.sin(math.pi * steps**1.4) ** 0.8
        points = np.concatenate([steps * length + 1j * bulge, (steps * length - 1j * bulge)[::-1]]) * np.exp(1j * angle)
        draw.polygon([(x + point.real, y + point.imag) for point in points], color)

    draw.line([(x, y), (x, image.height)], (58, 125, 76), round(reach * 0.07))
    leaf(x, image.height * 0.99, -0.45, reach * 0.8, 0.16, (74, 150, 88))
    turn = rng.uniform(0, 1)
    for ring in range(3):
        for petal in range(petals):
            angle = 2 * math.pi * (petal + turn + ring / 2) / petals
            leaf(x, y, angle, reach * (1 - 0.2 * ring), 1.9 / petals, mix(outer, inner, ring / 2))
    disc(draw, x, y, reach * 0.25, (92, 56, 30))
    for seed in range(110):
        radius, angle = reach * 0.225 * math.sqrt(seed / 110), seed * 2.39996
        disc(draw, x + radius * math.cos(angle), y + radius * math.sin(angle), reach * 0.015, (250, 200, 80))
    small = image.resize(size, Image.Resampling.LANCZOS)
    if ground:
        return small.convert("RGB")
    pixels = np.array(small)
    pixels[pixels[..., 3] < 32, :3] = (240, 244, 236)  # what shows when a tool drops the alpha
    return Image.fromarray(pixels)


def planet(size, rng, light, dark, ring):
    image = backdrop(size, (10, 12, 38), (38, 26, 72))
    width, height = image.size
    draw = ImageDraw.Draw(image)
    for x, y, bright in rng.uniform(0, 1, (120, 3)):
        disc(draw, x * width, y * height, 1 + 3 * bright**4, (225, 228, 255))
    radius = min(image.size) * (0.23 if ring else 0.32)
    glow(image, width / 2, height / 2, radius * 0.62, dark)
    v, u = (np.mgrid[:height, :width] - np.array([height, width])[:, None, None] / 2) / radius
    along, across = u * 0.94 - v * 0.34, u * 0.34 + v * 0.94
    depth = np.sqrt(np.clip(1 - u * u - v * v, 0, 1))
    bands = np.interp(across - 0.2 * depth + 0.03 * np.sin(along * 6), np.linspace(-1.2, 1, 18), rng.uniform(0, 1, 18))[
        ..., None
    ]
    shade = np.clip(0.3 + 0.62 * depth - 0.38 * u - 0.25 * v, 0.12, 1)[..., None]
    pixels = np.where(depth[..., None] > 0, (bands * light + (1 - bands) * np.array(dark)) * shade, image)
    if ring:
        orbit = np.hypot(along, across * 3.4)
        shown = (orbit > 1.3) & (orbit < 2) & (abs(orbit - 1.7) > 0.035) & ((across > 0) | (depth == 0))
        pixels[shown] = np.array(ring) * (0.85 + 0.1 * np.sin(orbit[shown] * 40))[:, None]
    return Image.fromarray(pixels.astype(np.uint8)).resize(size, Image.Resampling.LANCZOS)


def moon_phases(side, rng):
    """Four 16-bit pages, with detail in the low byte."""
    v, u = (np.mgrid[:side, :side] - side / 2 + 0.5) / (side * 0.36)
    depth = np.sqrt(np.clip(1 - u * u - v * v, 0, 1))
    ground = np.ones((side, side))
    for x, y, size in rng.uniform((-0.85, -0.85, 0.05), (0.85, 0.85, 0.2), (26, 3)):
        distance = np.hypot(u - x, v - y) / size
        ground += 0.07 * np.exp(-((distance - 1) ** 2) * 25) - 0.17 * np.exp(-(distance**4))
    edge = np.clip((1 - np.hypot(u, v)) * side * 0.36, 0, 1)
    lights = (np.clip(depth * math.cos(a) + u * math.sin(a), 0, 1) ** 0.6 for a in (0.5, 1.1, 1.6, 2.1))
    return (
        np.stack([1800 + 56000 * edge * ground * (0.06 + 0.94 * light) for light in lights])
        .clip(0, 65535)
        .astype(np.uint16)
    )


def drawings(rng, flower=flower, mountains=mountains, planet=planet):
    return {
        "flowers/aster.jpg": flower(
            (400, 400), rng, 16, (112, 84, 200), (196, 176, 246), [(222, 240, 226), (160, 208, 178)]
        ),
        "flowers/dahlia.png": flower((320, 320), rng, 12, (206, 44, 92), (252, 158, 168), None),
        "flowers/marigold.webp": flower(
            (480, 360), rng, 14, (232, 112, 20), (255, 208, 70), [(120, 186, 232), (214, 236, 248)]
        ),
        "flowers/daisy.png": flower(
            (300, 340), rng, 20, (214, 222, 236), (255, 255, 255), [(30, 92, 96), (76, 150, 116)]
        ),
        "mountains/dawn.jpg": mountains(
            (640, 427), rng, (104, 128, 196), (255, 196, 160), (255, 244, 214), (44, 40, 82)
        ),
        "mountains/dusk.jpg": mountains((375, 500), rng, (62, 36, 110), (250, 124, 92), (255, 222, 150), (34, 16, 52)),
        "mountains/noon.png": mountains(
            (480, 320), rng, (58, 140, 222), (204, 232, 242), (255, 252, 226), (16, 74, 66)
        ),
        "mountains/night.JPG": mountains((500, 375), rng, (8, 16, 48), (70, 110, 164), (236, 242, 255), (6, 12, 30)),
        "planets/giant.jpg": planet((512, 384), rng, (250, 222, 178), (190, 104, 58), (226, 204, 168)),
        "planets/ice.bmp": planet((240, 240), rng, (190, 240, 250), (40, 110, 210), None),
        "planets/ringed.webp": planet((420, 420), rng, (244, 190, 226), (124, 70, 180), (150, 214, 222)),
    }


def main():
    rng = np.random.default_rng(SEED)
    for name, picture in drawings(rng).items():
        path = FOLDER / name
        path.parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        if path.stem == "dusk":  # stored on its side, as a phone does
            picture, exif[274] = picture.transpose(Image.Transpose.ROTATE_90), 6
        picture.save(path, quality=90, **{"exif": exif} if exif else {})
    tifffile.imwrite(
        FOLDER / "planets/moon.tif",
        moon_phases(224, rng),
        photometric="minisblack",
        compression="zlib",
        metadata=None,
    )


if __name__ == "__main__":
    main()
