"""What the tests share: the public files, made-up images, and the plain Pillow script to compare with."""

import importlib.util
import io
import json
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from imgconv import write_grid
from imgconv.cli.main import COMMANDS, cli

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "sample_data"
COMMAND = [sys.executable, "-m", "imgconv"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public files in ../shared are absent")
on_x86 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="the library's own results differ on other CPUs"
)


def shared_json(name):
    return json.loads((SHARED / name).read_text()) if SHARED.is_dir() else None


def noise(width, height, channels=3, seed=0, dtype=np.uint8):
    shape = (height, width, channels) if channels else (height, width)
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def scene(width, height, seed=0):
    """Smooth colour with edges and grain: enough like a photo for the guesses to have something to go on."""
    rng = np.random.default_rng(seed)
    layers = [
        np.asarray(Image.fromarray(noise(side, side, seed=seed + side)).resize((width, height), method), float)
        for side, method in ((3, Image.BICUBIC), (7, Image.NEAREST), (23, Image.BICUBIC))
    ]
    mixed = 0.9 * layers[0] + 0.4 * layers[1] + 0.2 * layers[2] - 64 + rng.normal(0, 4, (height, width, 1))
    return mixed.clip(0, 255).astype(np.uint8)


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def encoded(pixels, format="png", **options):
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, format, **options)
    return stream.getvalue()


def pillow_resize(image, size, method, horizontal_first=False):
    """Pillow's resize in Pillow 13's pass order, whichever Pillow is installed."""
    if Image.__version__ >= "13" and not horizontal_first:
        return image.resize(size, method)
    mode = image.mode
    if method != Image.NEAREST and size != image.size:
        image = image.convert({"RGBA": "RGBa", "LA": "La"}.get(mode, mode))
    vertical = size[1] < image.height and image.height - size[1] > 2 * (image.width - size[0])
    between = (image.width, size[1]) if vertical and not horizontal_first else (size[0], image.height)
    return image.resize(between, method).resize(size, method).convert(mode)


def plain_script(path, size=None):
    """What people write by hand: upright RGB as float32 CHW in 0..1."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    if size:
        image = pillow_resize(image, size, Image.BILINEAR)
    return (np.asarray(image, np.float32) / np.float32(255)).transpose(2, 0, 1)


def same(actual, expected):
    """Equal in type, shape and every byte."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError("equal numbers, but other bytes")


def snapshot(folder):
    """Every file and folder under a folder, hidden ones too, with the files' bytes."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def process(*arguments, **options):
    """Run the command in a process of its own, for what only a real process shows."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)


def flags_of(command):
    return {
        "--help",
        *(flag for param in cli.get_command(None, command).params for flag in param.opts + param.secondary_opts),
    }


def foreign_flags(arguments, messages):
    """The flags in a command's messages that are neither its own nor those of a command that the message names."""
    foreign = set()
    for message in messages.splitlines():
        commands = [name for name in COMMANDS if name in arguments[:1] or re.search(rf"\b{name}\b", message)]
        if commands:
            known = set().union(*map(flags_of, commands))
            foreign |= {flag for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]+", message) if flag not in known}
    return {flag for flag in foreign if not any(flag in argument for argument in arguments)}


def manifest(output):
    return json.loads(Path(f"{output}.json").read_text())


def to_tensor(images):
    """HWC bytes as torchvision's ToTensor stacks them."""
    return np.stack(list(images)).transpose(0, 3, 1, 2).astype(np.float32) / np.float32(255)


def picture(path):
    return np.asarray(Image.open(path))


def sheet_of(inputs, **options):
    """What a mosaic is made of: its tiles with their captions, its bars and its legend."""
    sheets = []
    write_grid(inputs, None, show=lambda sheet, style: sheets.append(sheet), **options)
    return sheets[0]


def script(path):
    """A module from a script of this project."""
    spec = importlib.util.spec_from_file_location(Path(path).stem, ROOT / path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
