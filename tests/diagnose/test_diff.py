import numpy as np
import pytest
import tifffile
from PIL import Image
from support import same, save, scene, script, to_tensor

from imgconv import Recipe, diff, load
from imgconv.recipe.presets import PRESETS

A = to_tensor(scene(32, 24, seed) for seed in range(3))


def test_planted_mistakes_are_named_and_other_differences_are_not():
    benchmark = script("benchmarks/causes.py")
    right, total = benchmark.score([Image.fromarray(scene(400, 300, seed)) for seed in range(6)], {}, rounds=1)
    assert len(total) == 19 and right == total


def test_equal_different_and_trouble_exit_as_cmp_does(cli):
    b = A.copy()
    b[1, 2, 3, 4] += 0.5
    np.save("a.npy", A)
    np.save("b.npy", b)
    assert cli("diff a.npy a.npy").out.startswith("equal")
    found = cli("diff a.npy b.npy --json -o out.png", code=1).json
    assert (found["equal"], found["causes"], found["differing"], found["worst"]) == (False, [], 1, [1, 2, 3, 4])
    assert (found["max_abs"], found["mean_abs"]) == pytest.approx((0.5, 0.5 / A.size))
    assert Image.open("out.png").width > 3 * 96
    cli("diff a.npy b.npy --atol 0.51")
    cli("diff a.npy b.npy --rtol 1")
    cli("diff a.npy missing.npy", code=2)


def test_nan_equals_nan_and_nothing_else():
    assert diff([np.nan, np.inf], [np.nan, np.inf]).equal
    found = diff([np.inf, 1, 2], [-np.inf, 1, 2], atol=1e9)
    assert (found.equal, found.causes) == (False, [])
    swapped = A[:, ::-1].copy()
    swapped[0, 0, 0, 0] = np.nan
    assert diff(A, swapped).causes == ["channel-order"]


def test_integers_are_compared_exactly():
    assert diff(np.uint8([0]), np.uint8([255])).max_abs == 255
    assert not diff(np.int64([2**63 - 1]), np.uint64([2**63 - 2])).equal


@pytest.mark.parametrize(
    ("b", "causes", "said"),
    [
        (A[:, ::-1] * 255, ["channel-order", "scale"], "times 255"),
        (
            (A - np.float32([[[0.485]], [[0.456]], [[0.406]]])) / np.float32([[[0.229]], [[0.224]], [[0.225]]]),
            ["normalisation"],
            "ImageNet's",
        ),
        (A.transpose(0, 2, 3, 1), ["layout"], "B is nhwc"),
        (A.reshape(3, 24, 32, 3), ["layout"], "transpose"),
        (np.rot90(A, 1, (2, 3)), ["orientation"], "90 degrees anticlockwise"),
        (np.rot90(A, -1, (2, 3)), ["orientation"], "90 degrees clockwise"),
        (np.roll(A, 1, axis=3), ["shift"], "1 px right"),
        (A.astype(np.float16), ["precision"], "B has been rounded to float16"),
        (A[[0, 2, 1]], ["sample-order"], "1 is B's 2"),
    ],
)
def test_cause_is_put_in_plain_words(b, causes, said):
    found = diff(A, b)
    assert found.causes == causes and said in " ".join(found.explanations)


def test_bare_buffer_borrows_or_is_told_its_shape_and_dtype(cli):
    np.save("a.npy", A)
    A.tofile("a.bin")
    np.rint(A / 0.01 - 7).astype(np.int8).tofile("q.bin")
    cli("diff a.npy a.bin")
    cli("diff a.bin a.npy")
    cli("diff a.npy q.bin --dtype int8 --quantize 0.01,-7 --atol 0.0051")
    cli("diff q.bin a.bin --a-shape 3,3,24,32 --a-dtype int8 --a-quantize 0.01,-7 --dtype float32 --atol 0.0051")
    with open("padded.bin", "wb") as file:
        file.write(b"ab" + np.pad(A, [(0, 0)] * 3 + [(0, 1)]).astype(">f4").tobytes())
    cli("diff padded.bin a.npy --a-offset 2 --a-row-stride 132 --a-byte-order big --a-layout nchw")


def test_every_array_of_a_container_and_every_page_of_an_image_counts(cli):
    np.savez("a.npz", images=A, labels=[0, 1, 2])
    np.savez("b.npz", images=A, labels=[2, 1, 0], copy=A)
    assert "'labels' differs" in cli("diff a.npz b.npz", code=1).err
    assert cli("diff a.npz b.npz --key labels --json", code=1).json["differing"] == 2
    cli("diff a.npz b.npz --a-key images --key copy")
    for name, last in (("a.tif", 0), ("b.tif", 1)):
        tifffile.imwrite(name, np.uint8([0, last]).repeat(30).reshape(2, 5, 6), photometric="minisblack")
    cli("diff a.tif b.tif", code=1)


@pytest.mark.parametrize(
    "recipe",
    [
        *map(Recipe.preset, PRESETS),
        Recipe(size=(48, 32), color="bgr", filter="lanczos", mean=(0.41, 0.52, 0.337), std=(0.21, 0.3, 0.255)),
        Recipe(shorter=55, size=48, crop_rounding="floor", range=(0, 255), mean=(120, 115.5, 101), layout="nhwc"),
        Recipe(size=40, fit="pad", pad_value=127, dtype="uint8", layout="hwc"),
        Recipe(size=28, color="gray", mean=0.1307, std=0.3081),
        Recipe(size=32, dtype="int8", quantize=(0.0041, -120)),
    ],
)
def test_image_against_tensor_gives_flags_that_reproduce_it(cli, recipe):
    np.save("x.npy", load(save("a.png", scene(150, 101)), recipe))
    cli("to-npy a.png -o again.npy", *cli("diff a.png x.npy --json").json["flags"])
    same(np.load("again.npy"), np.load("x.npy"))


def test_nearest_recipe_has_the_well_known_numbers(cli):
    pixels = np.asarray(Image.open(save("a.png", scene(150, 101))).resize((32, 32)))
    np.save("x.npy", ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32))
    shown = cli("diff a.png x.npy", code=1).out
    assert "but for rounding" in shown and "--filter bicubic --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225" in shown
    cli("diff a.png x.npy --atol 1e-6")


def test_image_is_found_in_a_batch_and_not_in_a_stranger():
    assert "sample 2 of 3" in diff(save("a.png", scene(32, 24, 2)), A).notes[0]
    assert "does not look like" in diff("a.png", np.random.default_rng(0).random((3, 16, 16))).notes[0]


def test_images_whose_pages_differ_in_size_are_compared(cli):
    for name, last in (("a.tif", 0), ("b.tif", 1)):
        Image.new("L", (4, 4)).save(name, save_all=True, append_images=[Image.new("L", (2, 3), last)])
    cli("diff a.tif a.tif")
    assert cli("diff a.tif b.tif --json -o out.png", code=1).json["differing"] == 6
