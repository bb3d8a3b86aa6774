import ml_dtypes
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import noise, same, save

from imgconv import ImgconvError, Recipe, load

LEVELS = np.arange(256, dtype=np.uint8)
F = np.float32


def values(row, **fields):
    return load(np.asarray(row)[None], Recipe(color="gray", layout="hw", **fields))[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, LEVELS / F(255)),
        ({"range": "-1:1"}, LEVELS / F(127.5) - F(1)),
        ({"range": "native"}, LEVELS.astype(F)),
        ({"range": "1:0"}, LEVELS / F(-255) + F(1)),
        ({"mean": 0.485, "std": 0.229, "bias": 0.1}, (LEVELS / F(255) - F(0.485)) / F(0.229) + F(0.1)),
        ({"dtype": "float64"}, LEVELS / 255),
        ({"dtype": np.float16}, (LEVELS / F(255)).astype(np.float16)),
        ({"dtype": "bfloat16"}, (LEVELS / F(255)).astype(ml_dtypes.bfloat16)),
        ({"dtype": "uint16"}, LEVELS * np.uint16(257)),
        ({"dtype": "int8"}, np.arange(-128, 128, dtype=np.int8)),
        *(({"dtype": name}, LEVELS.astype(name)) for name in ("uint8", "int16", "int32", "int64")),
    ],
)
def test_every_8_bit_level_follows_the_formula(fields, expected):
    same(values(LEVELS, **fields), expected)


def test_16_bits_round_to_8():
    assert values(np.uint16([0, 255, 256, 32768, 65535]), dtype="uint8").tolist() == [0, 1, 1, 128, 255]


def test_16_bits_keep_every_level_as_float():
    every = np.arange(65536, dtype=np.uint16)
    same(values(every), every / F(65535))


def test_input_range_sets_black_and_white_and_clips():
    same(values(np.uint16([0, 100, 4195, 9000]), input_range="100:4195"), F([0, 0, 1, 1]))


def test_floats_are_not_clipped_on_their_way_to_a_float():
    row = F([-2, 0.25, 7, np.inf])
    same(values(row), row)
    same(values(np.array([0.1]), dtype="float64"), [0.1])


def test_signed_and_32_bit_integers_keep_their_numbers():
    same(values(np.int16([-300, 5])), F([-300, 5]))
    same(values(np.uint32([2**32 - 1]), dtype="int64"), np.int64([2**32 - 1]))
    same(values(np.int32([-5, 300]), dtype="uint8"), np.uint8([0, 255]))


def test_quantising_rounds_half_to_even_before_the_zero_point():
    result = values(F([0.5, 1.5, 2.5, -0.5, 500, -500]), quantize=(1, 3), dtype="int8")
    assert result.tolist() == [3, 5, 5, 3, 127, -128]


def test_floats_too_large_for_int64_saturate():
    assert values(np.array([1e30, -1e30]), dtype="int64").tolist() == [2**63 - 1, -(2**63)]


def test_each_kind_of_loss_is_counted(cli):
    tifffile.imwrite("a.tif", F([[-1, 0.25, 2, np.nan]]))
    report = cli("to-npy a.tif --color gray --dtype uint8 -o x.npy --json").json
    assert np.load("x.npy").ravel().tolist() == [0, 64, 255, 0]
    assert report["losses"] == {"depth": 1, "nan": 1, "saturated": 2}
    save("b.png", LEVELS[None])
    report = cli("to-npy b.png --color gray --input-range 0:249 --dtype int8 --quantize 0.5,126 -o x.npy --json").json
    assert report["losses"] == {"clipped": 6, "saturated": 69}  # 187 / 249 is the first level past 0.75


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_bias_is_per_channel_or_an_image_in_the_outputs_layout(layout):
    pixels = noise(5, 4)
    plain = load(pixels, Recipe(layout=layout))
    per_channel = F([1, 2, 3]).reshape((3, 1, 1) if layout == "nchw" else 3)
    same(load(pixels, Recipe(layout=layout, bias="1,2,3")), plain + per_channel)
    image = np.random.default_rng(0).normal(size=plain.shape[1:]).astype(F)
    np.save("mean.npy", image)
    same(load(pixels, Recipe(layout=layout, bias="mean.npy")), plain + image)
    with pytest.raises(ImgconvError, match="does not broadcast"):
        load(pixels, Recipe(layout=layout, bias=image.T))


def test_gray_is_pillows_at_8_bits_and_the_same_weights_deeper():
    pixels = noise(40, 30)
    same(load(pixels, Recipe(color="gray", dtype="uint8", layout="hw")), Image.fromarray(pixels).convert("L"))
    deep = noise(40, 30, dtype=np.uint16)
    np.testing.assert_allclose(
        load(deep, Recipe(color="gray", layout="hw")), deep @ [0.299, 0.587, 0.114] / 65535, atol=2e-5
    )


def test_background_composites_as_pillow_does():
    pixels = noise(40, 30, 4)
    expected = Image.alpha_composite(Image.new("RGBA", (40, 30), "#336699"), Image.fromarray(pixels)).convert("RGB")
    recipe = Recipe(background="#336699", dtype="uint8", layout="hwc")
    same(load(pixels, recipe), expected)
    assert np.abs(load(pixels * np.uint16(257), recipe) - np.asarray(expected, int)).max() <= 1


@pytest.mark.parametrize(
    ("color", "source", "expected"),
    [
        ("rgb", [1, 2, 3, 4], [1, 2, 3]),
        ("bgr", [1, 2, 3], [3, 2, 1]),
        ("bgra", [1, 2, 3, 4], [3, 2, 1, 4]),
        ("rgba", [1, 2, 3], [1, 2, 3, 255]),
        ("rgba", [7, 4], [7, 7, 7, 4]),
        ("rgb", [7], [7, 7, 7]),
        ("gray", [7, 4], [7]),
        ("native", [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]),
    ],
)
def test_color_picks_and_orders_channels(color, source, expected):
    assert load(np.uint8([[source]]), Recipe(color=color, dtype="uint8")).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("layout", "arranged"),
    [
        ("nchw", lambda hwc: hwc.transpose(2, 0, 1)[None]),
        ("channels_first", lambda hwc: hwc.transpose(2, 0, 1)[None]),
        ("nhwc", lambda hwc: hwc[None]),
        ("channels_last", lambda hwc: hwc[None]),
        ("chw", lambda hwc: hwc.transpose(2, 0, 1)),
        ("hwc", lambda hwc: hwc),
        ("ncdhw", lambda hwc: hwc.transpose(2, 0, 1)[None, :, None]),
        ("ndhwc", lambda hwc: hwc[None, None]),
        ("ncw", lambda hwc: hwc.reshape(-1, 3).T[None]),
        ("nwc", lambda hwc: hwc.reshape(1, -1, 3)),
        ("flat", lambda hwc: hwc.transpose(2, 0, 1).reshape(1, -1)),
    ],
)
def test_each_layout_orders_the_axes(layout, arranged):
    pixels = noise(5, 4)
    same(load(pixels, Recipe(layout=layout, dtype="uint8")), arranged(pixels))
