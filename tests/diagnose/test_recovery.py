import numpy as np
import pytest
from PIL import Image
from support import same, save, scene, to_tensor

from imgconv import Recipe, diff, load
from imgconv.recipe.filters import FILTERS
from imgconv.recipe.presets import IMAGENET, PRESETS


@pytest.fixture(autouse=True)
def image(in_empty_folder):
    save("a.png", scene(150, 101))


def reproduces(cli, tensor):
    np.save("x.npy", tensor)
    flags = cli("diff a.png x.npy --json").json["flags"]
    cli("to-npy a.png -o again.npy", *flags)
    same(np.load("again.npy"), tensor)
    return " ".join(flags)


@pytest.mark.parametrize("name", PRESETS)
def test_preset_is_found(cli, name):
    assert reproduces(cli, load("a.png", Recipe.preset(name, layout="nhwc"))).startswith("--preset")


@pytest.mark.parametrize("name", FILTERS)
def test_every_filter_is_found(cli, name):
    reproduces(cli, load("a.png", Recipe(size=(20, 16), filter=name, range=(-1, 1))))


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(size=(48, 32), color="bgr", filter="lanczos", mean=(0.41, 0.52, 0.337), std=(0.21, 0.3, 0.255)),
        Recipe(shorter=55, size=48, crop_rounding="floor", range=(0, 255), mean=(120, 115.5, 101), layout="nhwc"),
        Recipe(size=40, fit="pad", pad_value=127, dtype="uint8", layout="hwc"),
        Recipe(size=28, color="gray", mean=0.1307, std=0.3081),
        Recipe(size=28, mean=(0.41234567, 0.5, 0.3), std=0.23456789),
        Recipe(size=28, range=(-3, 5)),
        Recipe(size=32, dtype="int8", quantize=(0.0033, -120)),
        Recipe(resize=40, size=32),
        Recipe(resize=(56, 40), size=32),
        Recipe(size=40, fit="pad", anchor="top-left", pad_value=114),
        Recipe(resize=(40, 25), size=40),
        Recipe(size=40, square=True, pad_value=(122, 116, 104)),
        Recipe(longer=40, pad_to=40, **IMAGENET),
        Recipe(size=32, arithmetic="fused", **IMAGENET),
    ],
    ids=lambda recipe: " ".join(recipe.flags()),
)
def test_flags_reproduce_the_tensor(cli, recipe):
    reproduces(cli, load("a.png", recipe))


def test_ignored_orientation_and_a_background_are_found(cli):
    exif = Image.Exif()
    exif[274] = 6
    save("a.png", np.dstack([scene(60, 41), scene(60, 41, 1)[..., 0]]), exif=exif)
    assert "--no-orient" in reproduces(cli, load("a.png", Recipe(size=24, orient=False, background="white")))


def test_recipe_of_a_manifest_is_tried_first(cli):
    cli("to-npy a.png --region 5,6,30,20 -o x.npy")
    assert cli("diff a.png x.npy --json").json["flags"] == ["--region", "5,6,30,20"]


def test_hwc_bytes_under_a_chw_shape_are_found(cli):
    scrambled = load("a.png", Recipe(size=(40, 32), layout="nhwc", **IMAGENET)).reshape(1, 3, 32, 40)
    np.save("x.npy", scrambled)
    found = cli("diff a.png x.npy --json", code=1).json
    assert found["causes"] == ["layout"] and "B's values are not in the order" in found["explanations"][0]
    cli("to-npy a.png -o again.npy", *found["flags"])
    assert np.load("again.npy").tobytes() == scrambled.tobytes()


def test_match_to_float_rounding_comes_with_its_atol(cli):
    pixels = np.asarray(Image.open("a.png").resize((32, 32)))
    np.save("x.npy", ((pixels / 255 - IMAGENET["mean"]) / IMAGENET["std"]).astype(np.float32))
    shown = cli("diff a.png x.npy", code=1).out
    assert "but for rounding" in shown and "--filter bicubic --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225" in shown
    cli(f"diff a.png x.npy --atol {shown.partition('--atol ')[2].split()[0]}")


def test_image_is_found_in_a_batch():
    batch = to_tensor(scene(32, 24, seed) for seed in range(3))
    assert "sample 2 of 3" in diff(save("b.png", scene(32, 24, 2)), batch).notes[0]


@pytest.mark.parametrize(
    "tensor",
    [
        np.random.default_rng(0).random((1, 3, 32, 32), np.float32),
        to_tensor([scene(32, 32, 5)]) * 3 + 7,
        to_tensor([scene(150, 101)]) * np.float32([[[15]], [[-43]], [[10]]]),
    ],
)
def test_no_absurd_mean_or_std_is_offered(tensor):
    flags = diff("a.png", tensor).flags
    std = flags[flags.index("--std") + 1] if "--std" in flags else "0.5"
    assert all(0.2 < float(number) <= 0.5 for number in std.split(","))


def test_stranger_is_called_one():
    assert "does not look like" in diff("a.png", np.random.default_rng(0).random((3, 16, 16))).notes[0]


def test_resize_in_floats_is_found():
    bands = [band.convert("F").resize((48, 40), Image.BICUBIC) for band in Image.open("a.png").split()]
    found = diff("a.png", np.stack(bands)[None] / 255, atol=1e-6)
    assert (found.equal, found.flags) == (True, ["--size", "48x40", "--filter", "bicubic", "--float-resize"])


def test_bare_bytes_are_reproduced_by_a_guess_at_their_shape(cli):
    to_tensor([scene(150, 101)]).tofile("x.bin")
    difference = diff("a.png", "x.bin")
    assert difference.equal
    assert "guessed --shape 3,101,150 --dtype float32" in difference.notes[0]
    np.random.default_rng(0).random(3000, np.float32).tofile("x.bin")
    assert "give --shape and --dtype" in cli("diff a.png x.bin", code=2).err
