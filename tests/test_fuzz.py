"""Damaged input ends in a result or a clean error. IMGCONV_FUZZ_ROUNDS makes the run longer."""

import json
import os
import random
from pathlib import Path

import click
import numpy as np
import pytest
from support import encoded, noise, save

from imgconv.cli.main import cli as group

ROUNDS = int(os.environ.get("IMGCONV_FUZZ_ROUNDS", "60"))
PIECES = [
    b"-1",
    b"0",
    b"9" * 20,
    b"1e999",
    b"nan",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b"'",
    b",",
    b";",
    b"\n",
    b"\0",
    b"\xff",
    b"(",
    b"|O",
    b"True",
]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    10**30,
    1.5,
    float("nan"),
    "",
    "x",
    "../x",
    "\0",
    [],
    [0],
    [-1, 2],
    [[]],
    ["a"],
    {},
    {"a": 1},
]
WORDS = [
    *("", "-", "0", "-1", "1", "2", "3", "1e999", "1e300", "1e-300", "nan", "9" * 30, "0.5", ",", "\u0663", "\u00b2"),
    *("1,2", "1,2,3", "0:1", "1:0", "::", "2x3", "1/0", "50%", "p0:p100", "é", "a/b", "-1,3,4,4", "0,0,2,2"),
    *("1e38,1e38", "-1e308:1e308"),
]


def mutated(data, rng, reach):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(data), reach) or 1) if rng.random() < 0.8 else rng.randrange(len(data) or 1)
        piece = rng.choice([*PIECES, bytes([rng.randrange(256)]), b""])
        data[at : at + rng.choice([0, 1, len(piece), len(piece), 10**6 if rng.random() < 0.2 else 2])] = piece
    return bytes(data)


def survives(cli, line, *more):
    """The fixture lets any unexpected exception through."""
    result = cli(line, *more, code=None)
    verdicts = (0, 1) if line.startswith("diff") else (0,)  # diff's 1 is "different", with no error line
    assert result.code in (0, 1, 2) and (result.code in verdicts) != ("error:" in result.err)
    return result


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "z.npz", "x.safetensors"])
def test_tensor_headers(cli, pets, name):
    cli(f"to-npy pets --size 4 --labels folders -o {name}", *["--compress"] * (name == "z.npz"))
    clean, rng = Path(name).read_bytes(), random.Random(name)
    for _ in range(ROUNDS):
        Path(name).write_bytes(mutated(clean, rng, 200 if name == "x.npy" else 1000))
        line = rng.choice(["inspect {} --json", "to-image {} -o out/", "onehot {} -o y.npy", "diff {0} {0}"])
        code = survives(cli, line.format(name)).code
        assert code != 1 or not line.startswith("diff"), "a file differs from itself"


def changed(document, rng):
    keys = list(document) if isinstance(document, dict) else range(len(document))
    key = rng.choice(keys)
    if isinstance(document[key], dict | list) and document[key] and rng.random() < 0.6:
        changed(document[key], rng)
    elif rng.random() < 0.2:
        del document[key]
    else:
        document[key] = rng.choice(VALUES)
    return document


@pytest.mark.parametrize(
    ("flags", "name", "tensor"),
    [
        ("-o x.npy", "x.npy.json", "x.npy"),
        ("-o x.npy", "x.npy.cache", "x.npy"),
        ("-o x.raw", "x.raw.json", "x.raw"),
        ("-o x/", "x/imgconv.json", "x"),
        ("-o x.npy --shard-size 3", "x.index.json", "x.index.json"),
        ("-o x.npy --shard-size 3", "x-00001.npy.json", "x.index.json"),
    ],
)
def test_manifests(cli, pets, flags, name, tensor):
    convert = f"to-npy pets --size 4 --mean 0.5 --pages all --labels folders --incremental {flags}"
    cli(convert)
    clean, rng = Path(name).read_text(), random.Random(name)
    lines = [
        convert,
        f"inspect {tensor}",
        f"grid {tensor} --json",
        f"to-image {tensor} -o out/",
        f"to-npy pets --like {tensor} -o y.npy",
    ]
    for _ in range(ROUNDS):
        Path(name).write_text(json.dumps(changed(json.loads(clean), rng)))
        survives(cli, rng.choice(lines))


def test_hugging_face_configs(cli, pets):
    clean = {
        "image_processor_type": "CLIPImageProcessor",
        "size": {"shortest_edge": 8},
        "crop_size": {"height": 4, "width": 4},
    }
    clean |= {"resample": 3, "rescale_factor": 1 / 255, "image_mean": [0.5] * 3, "do_resize": True, "crop_pct": 0.9}
    rng = random.Random(0)
    for _ in range(ROUNDS):
        Path("config.json").write_text(json.dumps(changed(json.loads(json.dumps(clean)), rng)))
        survives(cli, "to-npy pets/cat/1.png --like config.json --dry-run -o x.npy")


@pytest.mark.parametrize(
    "clean", [b"file,label\ncat/1.png,a\n2.png,b\n10,a\na.png,1\nb.png,b\n", b"1\n2\n0\n", b"0,cat\n1,dog\n"]
)
def test_label_files(cli, pets, clean):
    rng = random.Random(clean)
    lines = ["to-npy pets --labels {} --on-error skip -o x.npy", "to-npy pets --labels folders --classes {} -o x.npy"]
    lines += [
        "onehot {} -o y.npy",
        "onehot {} --column 1 --multi ; -o y.npy",
        "onehot {} --decode",
        "to-npy --files-from {} -o x.npy",
    ]
    for _ in range(2 * ROUNDS):
        Path("labels.csv").write_bytes(mutated(clean, rng, 100))
        survives(cli, rng.choice(lines).format("labels.csv"))


@pytest.mark.parametrize("format", ["jpeg", "png", "ppm", "tiff", "jpeg2000", "gif", "bmp"])
def test_image_headers(cli, format):
    clean, rng = encoded(noise(8, 8), format), random.Random(format)
    for _ in range(ROUNDS):
        Path("a.png").write_bytes(mutated(clean, rng, 180))
        survives(cli, "to-npy a.png --max-pixels 100000 --size 4 --fit cover -o x.npy")


BASES = {
    "to-npy": "to-npy a.png --max-pixels 100000 -o y.npy",
    "to-image": "to-image x.npy -o out/",
    "grid": "grid x.npy -o out.png",
    "onehot": "onehot --values 1,0",
    "deconv-len": "deconv-len 4 --kernel 3",
    "inspect": "inspect x.npy",
    "diff": "diff x.npy y.npy",
}


@pytest.mark.parametrize("name", BASES)
def test_option_values(cli, name):
    save("a.png", noise(4, 4))
    np.save("x.npy", noise(4, 4, 6).reshape(2, 3, 4, 4) / 255)
    np.save("y.npy", np.load("x.npy")[::-1])
    options = [p for p in group.get_command(None, name).params if isinstance(p, click.Option)]
    options = [option for option in options if option.name not in ("output", "scheduler", "depfile", "max_pixels")]
    rng = random.Random(name)
    for _ in range(3 * ROUNDS):
        words = []
        for option in rng.sample(options, rng.randint(1, 3)):
            words += [option.opts[0], *([] if option.is_flag else [rng.choice(getattr(option.type, "words", WORDS))])]
        survives(cli, BASES[name], *words)
