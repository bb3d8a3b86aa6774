import io
import pickle
from pathlib import Path

import cv2
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tifffile
from PIL import Image
from support import noise, picture, same, save, scene, to_tensor

from imgconv import ImgconvError, Recipe, to_images
from imgconv.recipe.presets import PRESETS

PIXELS = scene(20, 14)
PIXELS[0, 0], PIXELS[0, 1] = 0, 255
UNIT = to_tensor([PIXELS])
EVERY_LEVEL = np.stack([np.roll(np.arange(256, dtype=np.uint8), 50 * c).reshape(16, 16) for c in range(3)], -1)


def drawn(cli, name, flags=""):
    result = cli(f"to-image {name} -o out.png {flags}")
    return picture("out.png"), result.err


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--preset {name} --size 16 --fit stretch" for name in PRESETS),
        "--color bgr --mean 0.4,0.5,0.6 --std 0.2,0.3,0.25 --bias 1,2,3 --layout flat",
        "--dtype float16 --layout nwc",
        "--dtype bfloat16 --range native",
        "--dtype int8",
        "--dtype int16 --quantize 0.001,-7",
        "--dtype int32 --layout ndhwc",
        "--bias bias.npy",
    ],
)
@pytest.mark.parametrize("output", ["x.npy", "x.npz", "x.raw", "x.safetensors", "x/"])
def test_manifest_undoes_the_recipe_for_all_256_levels(cli, flags, output):
    np.save("bias.npy", np.random.default_rng(0).normal(size=(3, 16, 16)))
    save("in/sub/é.bmp", EVERY_LEVEL)
    cli(f"to-npy in {flags} -o {output}")
    assert "assumed" not in cli(f"to-image {output} -o out/").err
    same(picture("out/sub/é.png"), EVERY_LEVEL)


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (UNIT, "layout nchw (--layout), range 0..1 (--range)"),
        (UNIT[0].astype(">f8"), "layout chw"),
        (np.asfortranarray(UNIT), "0..1"),
        (UNIT.astype(np.float16), "0..1"),
        (UNIT * 2 - 1, "-1..1"),
        (PIXELS, "layout hwc"),
        (PIXELS[None].astype(np.int64), "layout nhwc (--layout), range 0..255"),
        (PIXELS.astype(ml_dtypes.bfloat16), "0..255"),
        (PIXELS * np.uint16(257), "0..65535"),
        ((PIXELS.astype(int) - 128).astype(np.int8), "-128..127"),
        ((PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], "ImageNet's mean and std"),
        (PIXELS[..., ::-1] - np.float32([103.939, 116.779, 123.68]), "Caffe"),
        (PIXELS * 7.0 - 900, "range -900..885 from the data"),
        (UNIT / 255, "from the data"),
    ],
)
def test_unknown_dump_is_guessed_aloud(cli, array, said):
    np.save("x.npy", array)
    pixels, notes = drawn(cli, "x.npy")
    same(pixels, PIXELS)
    assert said in notes


@pytest.mark.parametrize(
    ("shape", "count", "size"),
    [
        ((10, 28, 28), 10, (28, 28)),
        ((1, 64, 14, 14), 64, (14, 14)),
        ((1, 14, 14, 64), 64, (14, 14)),
        ((8, 3, 3, 3), 8, (3, 3)),
        ((2, 5, 3, 3), 10, (3, 3)),
        ((2, 1, 5, 6, 7), 10, (7, 6)),
        ((30, 40, 2), 2, (40, 30)),
        ((3 * 64,), 1, (8, 8)),
    ],
)
def test_usual_shapes_give_the_pictures_that_people_mean(shape, count, size):
    images = to_images(np.random.default_rng(0).random(shape))
    assert (len(images), images[0].size) == (count, size)


def test_containers_stdin_and_bare_bytes_give_the_same_picture(cli):
    np.savez("a.npz", first=np.arange(3), x=UNIT)
    np.savez_compressed("b.npz", x=UNIT, y=UNIT * 0)
    safetensors.numpy.save_file({"x": np.ascontiguousarray(UNIT)}, "c.safetensors")
    Path("d.bin").write_bytes(b"head" + UNIT.astype(">f4").tobytes())
    Path("e.bin").write_bytes(np.pad(PIXELS[..., ::-1].reshape(14, -1), ((0, 0), (0, 4))).tobytes())
    for source in (
        "a.npz",
        "b.npz --key x",
        "b.npz:x",
        "c.safetensors",
        "d.bin --shape -1,14,20 --dtype float32 --offset 4 --byte-order big",
        "e.bin --shape 14,20,3 --dtype uint8 --row-stride 64 --color bgr",
    ):
        same(drawn(cli, source)[0], PIXELS)
    same(picture(io.BytesIO(cli("to-image - -o -", stdin=Path("a.npz").read_bytes()).data)), PIXELS)
    assert "Choose with --key: x (1, 3, 14, 20), y" in cli("to-image b.npz -o out.png", code=1).err
    assert (
        "has 896 bytes, but uint8 of shape 14,20,3 needs 840"
        in cli("to-image e.bin --shape 14,20,3 --dtype uint8 -o o.png", code=1).err
    )


def test_pickles_are_refused_with_the_way_out(cli):
    np.save("a.npy", np.array([{}], object))
    Path("b.pkl").write_bytes(pickle.dumps(UNIT))
    for name in ("a.npy", "b.pkl"):
        assert "np.save" in cli(f"to-image {name} -o out.png", code=1).err


def test_manifest_of_an_overwritten_file_is_not_used(cli):
    cli("to-npy --color bgr -o x.npy", save("a.png", noise(20, 14)))
    np.save("x.npy", UNIT)
    pixels, notes = drawn(cli, "x.npy")
    same(pixels, PIXELS)
    assert "manifest is not used" in notes


def test_flags_beat_the_manifest(cli):
    cli("to-npy --color bgr --mean 0.5 -o x.npy", save("a.png", PIXELS))
    same(drawn(cli, "x.npy", "--color rgb --range -0.5:0.5")[0], PIXELS[..., ::-1])


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"mean": (1, 2, 3), "std": 4, "range": (0, 255)}, "--mean 1,2,3 --std 4 --range 0:255"),
        ({"dtype": "int16", "quantize": (0.002, 5)}, "--quantize 0.002,5"),
        ({"color": "bgr"}, "--preset tensorsharp"),
        ({"color": "bgr", "range": (0, 255)}, "--preset cntk"),
        ({"layout": "nhwc", "std": 9}, "--like like.npy"),
    ],
)
def test_flags_say_what_to_undo(cli, fields, flags):
    cli("to-npy -o like.npy", save("a.png", PIXELS), *Recipe(**fields).flags())
    Path("x.npy").write_bytes(Path("like.npy").read_bytes())
    same(drawn(cli, "x.npy", flags)[0], PIXELS)


def test_values_round_then_clip_and_are_counted(cli):
    np.save("x.npy", np.float32([[-0.01, 0.5, 0.9999, 1.01]]))
    assert cli("to-image x.npy --range 0:1 -o out.png --json").json["clipped"] == 2
    assert picture("out.png").tolist() == [[0, 128, 255, 255]]


def test_nan_constant_and_empty_arrays_behave(cli):
    np.save("x.npy", np.array([[np.nan, np.inf, 1.0]]))
    pixels, notes = drawn(cli, "x.npy")
    assert pixels.tolist() == [[[255, 0, 255], [255, 0, 255], [255, 255, 255]]] and "2 NaN or infinite" in notes
    assert np.asarray(to_images(np.full((2, 2), -7.5), range="minmax")[0]).tolist() == [[0, 0], [0, 0]]
    with pytest.raises(ImgconvError, match="empty"):
        to_images(np.zeros((0, 3, 4, 4)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"range": "minmax"}, [[0, 36], [109, 255]]),
        ({"range": "max"}, [[32, 64], [128, 255]]),
        ({"range": "max", "scope": "each"}, [[128, 255], [128, 255]]),
        ({"range": "p0:p50"}, [[0, 128], [255, 255]]),
        ({"range": "minmax", "select": 1}, [[0, 255]]),
    ],
)
def test_ranges_from_the_data(options, expected):
    images = to_images(np.float32([1, 2, 4, 8]).reshape(2, 1, 1, 2), layout="nchw", **options)
    assert [np.asarray(image)[0].tolist() for image in images] == expected


@pytest.mark.parametrize(("name", "theirs"), [("viridis", cv2.COLORMAP_VIRIDIS), ("magma", cv2.COLORMAP_MAGMA)])
def test_colour_maps_match_opencvs(name, theirs):
    levels = EVERY_LEVEL[..., 0]
    assert (
        np.abs(np.asarray(to_images(levels, cmap=name)[0], int) - cv2.applyColorMap(levels, theirs)[..., ::-1]).max()
        <= 1
    )


def test_coolwarm_is_centred_on_zero():
    cold, zero, hot = np.asarray(to_images(np.array([[-1.0, 0, 5]]), cmap="coolwarm")[0], int)[0]
    assert cold[2] > cold[0] and np.ptp(zero) < 4 and hot[0] > hot[2]


def test_argmax_and_masks_give_their_indices_in_distinct_colours():
    scores = np.random.default_rng(0).normal(size=(1, 7, 9, 9))
    for array, options in ((scores, {"argmax": True}), (scores[0].argmax(0), {})):
        (image,) = to_images(array, **options)
        same(np.asarray(image), scores[0].argmax(0).astype(np.uint8))
        assert len(image.convert("RGB").getcolors()) == 7
    same(np.asarray(to_images(scores[:, :1], argmax=True)[0]), (scores[0, 0] > 0).astype(np.uint8))
    assert len(to_images(np.arange(256).reshape(16, 16), cmap="labels")[0].getcolors()) == 256


@pytest.mark.parametrize("format", ["png", "bmp", "tiff", "webp"])
@pytest.mark.parametrize("channels", [3, 4])
def test_lossless_formats_open_in_pillow_and_opencv(cli, format, channels):
    pixels = noise(7, 5, channels) | 1
    np.save("x.npy", pixels)
    cli(f"to-image x.npy -o out.{format}")
    same(picture(f"out.{format}"), pixels)
    if (format, channels) != ("tiff", 4):  # OpenCV premultiplies a TIFF's alpha
        same(cv2.imread(f"out.{format}", cv2.IMREAD_UNCHANGED), pixels[..., [2, 1, 0, 3][:channels]])


def test_deep_pictures_on_request(cli):
    deep = noise(7, 5, dtype=np.uint16)
    cv2.imwrite("a.png", deep[..., ::-1])
    cli("to-npy a.png --mean 0.5 --std 0.25 -o x.npy")
    assert "--depth 16" in cli("to-image x.npy -o out.png").err
    cli("to-image x.npy --depth 16 -o out.png")
    same(cv2.imread("out.png", cv2.IMREAD_UNCHANGED)[..., ::-1], deep)
    np.save("y.npy", floats := np.float32([[-3, 0.1], [7, np.inf]]))
    cli("to-image y.npy --depth 32 -o out.tif")
    same(tifffile.imread("out.tif"), floats)
    cli("to-image x.npy --depth 16 -o out.jpg", code=2)


def test_quality_and_compression_trade_size(cli):
    np.save("x.npy", scene(64, 64))
    sizes = [
        len(cli(f"to-image x.npy -o - {flags}").data)
        for flags in ("--compression 0", "--compression 9", "--format jpg", "--format jpg --quality 20")
    ]
    assert sizes == sorted(sizes, reverse=True)
    assert Image.open(io.BytesIO(cli("to-image x.npy -o - --format jpg").data)).format == "JPEG"


def test_many_pictures_need_a_folder_and_get_padded_indices(cli):
    np.save("x.npy", np.zeros((12, 2, 9, 9), bool))
    error = cli("to-image x.npy -o out.png", code=1).err
    assert "--select" in error and "grid" in error
    cli("to-image x.npy --select 0,10:11 --format bmp -o out/")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "0000_c0.bmp",
        "0000_c1.bmp",
        "0010_c0.bmp",
        "0010_c1.bmp",
    ]


def test_three_masks_are_not_one_colour_picture():
    assert len(to_images(np.arange(3 * 20 * 30).reshape(3, 20, 30) % 5)) == 3
