"""Scores `diff` on seeded planted mistakes, and on pairs that no listed cause explains.

The tensors are made with Pillow, OpenCV and NumPy, the way that people make the mistakes.
"""

import argparse
import io
from collections import Counter
from pathlib import Path

import cv2
import ml_dtypes
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import imgconv

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
SINGLE = (
    "channel-order",
    "scale",
    "normalisation",
    "layout",
    "orientation",
    "shift",
    "resampling",
    "precision",
    "sample-order",
)
COMBINED = (
    ("channel-order", "scale"),
    ("channel-order", "normalisation"),
    ("layout", "scale"),
    ("channel-order", "layout", "scale"),
    ("channel-order", "orientation"),
    ("normalisation", "shift"),
    ("channel-order", "resampling"),
    ("resampling", "scale"),
    ("sample-order", "scale"),
    ("channel-order", "precision"),
)
STRANGERS = (
    "other images",
    "random numbers",
    "noise",
    "patch",
    "gamma",
    "jpeg",
    "blur",
    "far shift",
    "grey",
    "blend",
    "dead channel",
)


def drawing(rng):
    size = tuple(rng.integers(280, 520, 2).tolist())
    image = Image.new("RGB", size, tuple(rng.integers(150, 256, 3).tolist()))
    draw = ImageDraw.Draw(image)
    for _ in range(rng.integers(8, 30)):
        x, y, width, height = rng.integers(0, 300, 4).tolist()
        color = tuple(rng.integers(0, 256, 3).tolist())
        shape = (draw.ellipse, draw.rectangle, draw.line)[rng.integers(3)]
        shape((x, y, x + width // 2 + 4, y + height // 2 + 4), fill=color, width=2)
    return image


def pick(rng, *options):
    return options[rng.integers(len(options))]


def resized(image, side, how):
    if how == "vertical first":
        return np.asarray(image.resize((image.width, side), Image.BILINEAR).resize((side, side), Image.BILINEAR))
    if how == "horizontal first":
        return np.asarray(image.resize((side, image.height), Image.BILINEAR).resize((side, side), Image.BILINEAR))
    if how.startswith("INTER"):
        return cv2.resize(np.asarray(image), (side, side), interpolation=getattr(cv2, how))
    return np.asarray(image.resize((side, side), Image.Resampling[how]))


def batch(images, side, how="horizontal first", right=0, down=0):
    """NHWC in 0..255, cropped from a slightly larger resize."""
    box = np.s_[12 + down : 12 + down + side, 12 + right : 12 + right + side]
    return np.stack([resized(image, side + 24, how)[box] for image in images]).astype(np.float32)


def nchw(tensor):
    return np.ascontiguousarray(tensor.transpose(0, 3, 1, 2))


def planted(causes, images, side, rng):
    how, (right, down) = "horizontal first", (0, 0)
    if "resampling" in causes:
        how = pick(
            rng, "BICUBIC", "LANCZOS", "NEAREST", "BOX", "INTER_LINEAR", "INTER_AREA", "INTER_CUBIC", "vertical first"
        )
    if "shift" in causes:
        right, down = pick(rng, (1, 0), (0, 1), (-1, 0), (1, 1), (0, -2), (2, -1))
    a, b = batch(images, side) / 255, batch(images, side, how, right, down)
    if "scale" in causes:
        b = b if len(causes) > 1 else pick(rng, b, b / 255 / 255, b / 256, b / 127.5)
    elif "normalisation" in causes:
        b = pick(rng, (b / 255 - MEAN) / STD, b / 127.5 - 1, b - np.float32([123.68, 116.779, 103.939]), b / 255 - 0.5)
    else:
        b /= 255
    if "precision" in causes:
        if len(causes) == 1 and rng.random() < 0.5:
            a = (a - MEAN) / STD
            b = pick(rng, ((b.astype(float) - MEAN) / STD).astype(np.float32), np.rint(a / 0.05) * 0.05)
        else:
            b = pick(rng, b.astype(np.float16), b.astype(ml_dtypes.bfloat16))
    if "channel-order" in causes:
        b = b[..., ::-1]
    if "orientation" in causes:
        b = pick(rng, b[:, ::-1], b[:, :, ::-1], *(np.rot90(b, turns, (1, 2)) for turns in (1, 2, 3)))
    if "sample-order" in causes:
        b = np.roll(b, 1, axis=0)
    if "layout" in causes:
        return nchw(a), pick(rng, b, b.reshape(nchw(b).shape), nchw(b).reshape(b.shape), b.transpose(0, 3, 2, 1))
    return nchw(a), nchw(b)


def stranger(kind, images, others, side, rng):
    a = batch(images, side)
    pictures = [Image.fromarray(sample.astype(np.uint8)) for sample in a]
    b = a.copy()
    if kind == "other images":
        b = batch(others, side)
    elif kind == "random numbers":
        a, b = (rng.uniform(0, 255, a.shape).astype(np.float32) for _ in range(2))
    elif kind == "noise":
        b += rng.normal(0, pick(rng, 1, 3, 10, 25), a.shape).astype(np.float32)
    elif kind == "patch":
        b[:, side // 3 : side // 2, side // 3 : side // 2] = rng.integers(0, 256)
    elif kind == "gamma":
        b = 255 * (a / 255) ** pick(rng, 0.45, 0.8, 2.2)
    elif kind == "jpeg":
        quality = pick(rng, 30, 60, 75, 90)
        for sample, picture in zip(b, pictures, strict=True):
            picture.save(stream := io.BytesIO(), "jpeg", quality=quality)
            sample[:] = Image.open(stream)
    elif kind == "blur":
        b = np.stack([picture.filter(ImageFilter.GaussianBlur(2.5)) for picture in pictures]).astype(np.float32)
    elif kind == "far shift":
        b = batch(images, side, right=pick(rng, -11, 9), down=pick(rng, 0, 10))
    elif kind == "grey":
        b[:] = a.mean(axis=3, keepdims=True)
    elif kind == "blend":
        b = 0.8 * a + 0.2 * batch(others, side)
    else:
        b[..., 1] = 0
    return nchw(a / 255), nchw(b / 255)


def score(photos, rounds, seed=0, verbose=False):
    """For each kind of pair, how many were answered correctly, and of how many."""
    rng = np.random.default_rng(seed)
    right, total = Counter(), Counter()
    for round_, kind in (
        (round_, kind) for round_ in range(rounds) for kind in (*((c,) for c in SINGLE), *COMBINED, *STRANGERS)
    ):
        count = 3 if "sample-order" in kind else pick(rng, 1, 1, 2)
        chosen = rng.choice(len(photos), 2 * count, replace=False)
        pool = [drawing(rng) if round_ % 2 else photos[index] for index in chosen]
        side = pick(rng, 64, 96, 128, 200)
        is_planted = isinstance(kind, tuple)
        pair = (
            planted(kind, pool[:count], side, rng)
            if is_planted
            else stranger(kind, pool[:count], pool[count:], side, rng)
        )
        found = imgconv.diff(*pair)
        if not found.equal:
            correct = set(found.causes) == (set(kind) if is_planted else set())
            total[kind] += 1
            right[kind] += correct
            if verbose and not correct:
                print(f"round {round_}, {side} px: {kind} was taken for {found.causes}")
    return right, total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="any folder of six or more JPEG or PNG photos")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each miss")
    options = parser.parse_args()
    files = [
        path for path in sorted(Path(options.photos).rglob("*")) if path.suffix.lower() in (".jpg", ".jpeg", ".png")
    ]
    right, total = score(
        [Image.open(file).convert("RGB") for file in files], options.rounds, options.seed, options.verbose
    )
    for kind in total:
        print(f"{' + '.join(kind) if isinstance(kind, tuple) else f'({kind})':<36}{right[kind]:>4} of {total[kind]}")
    named, mistakes = (sum(count for kind, count in each.items() if isinstance(kind, tuple)) for each in (right, total))
    alarms = sum(total[kind] - right[kind] for kind in STRANGERS)
    print(f"\nnamed correctly: {named} of {mistakes} ({named / mistakes:.1%})")
    print(f"false alarms: {alarms} of {total.total() - mistakes}")


if __name__ == "__main__":
    main()
