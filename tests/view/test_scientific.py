"""Bands, instance numbers, heat maps, filters, composites and projections."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from support import noise, picture, same, save, sheet_of

from imgconv import ImgconvError, grid, to_images
from imgconv.view.levels import ticks

BANDS = noise(9, 7, 4)


def arrays(images):
    return np.stack([np.asarray(image) for image in images])


def test_four_bands_are_drawn_apart_and_rgba_together(cli):
    tifffile.imwrite("bands.tif", BANDS, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite("pages.tif", BANDS.transpose(2, 0, 1), photometric="minisblack")
    save("clear.png", BANDS)
    for source in ("bands.tif --color native", "pages.tif --pages channels", "clear.png --channels 0,1,2,3"):
        cli(f"to-npy {source} -o x.npy")
        same(arrays(to_images("x.npy")), BANDS.transpose(2, 0, 1))
    cli("to-npy clear.png --color native -o x.npy")
    same(arrays(to_images("x.npy")), BANDS[None])


def test_three_stacked_pages_are_said_to_be_drawn_as_colour(cli):
    tifffile.imwrite("pages.tif", BANDS.transpose(2, 0, 1)[:3], photometric="minisblack")
    cli("to-npy pages.tif --pages channels -o x.npy")
    assert "--color gray draws each on its own" in cli("to-image x.npy -o out.png").err


def test_channels_picks_and_names_them(cli):
    np.save("x.npy", noise(9, 7, 6).transpose(2, 0, 1)[None])
    assert cli("to-image x.npy --channels 4,1 -o out/ --json").json["files"] == ["out/0000_c4.png", "out/0000_c1.png"]
    same(picture("out/0000_c4.png"), noise(9, 7, 6)[..., 4])
    cli("to-image x.npy --channels 5,0,2 --color rgb -o out.png")
    same(picture("out.png"), noise(9, 7, 6)[..., [5, 0, 2]])


def test_instance_numbers_survive_in_16_bits(cli):
    instances = np.arange(301, dtype=np.uint16).reshape(7, 43)
    save("in/a.png", noise(43, 7))
    save("masks/a.png", instances)
    cli("to-npy in --masks masks -o x.npy")
    cli("to-image x.masks.npy --depth 16 -o out.png")
    same(picture("out.png"), instances)
    assert "--depth 16 keeps their numbers" in cli("to-image x.masks.npy -o out.png").err
    with pytest.raises(ImgconvError, match="--depth 32"):
        to_images(np.int64([[0, 70_000]]), color="index", depth=16)


@pytest.mark.parametrize(
    "values", [np.float32([[-8, 59, 126]]), np.uint16([[5000, 5500, 6000]]), np.uint8([[40, 50, 60]])]
)
def test_colour_map_spans_the_data_rather_than_an_integer_depth(values):
    expected = cv2.applyColorMap(np.uint8([[0, 128, 255]]), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    assert np.abs(np.asarray(to_images(values, cmap="viridis")[0], int) - expected).max() <= 2


def test_scope_holds_for_a_guessed_range_and_for_a_folder(cli):
    maps = np.float32([[[0, 0.2]], [[0, 0.8]]])
    assert arrays(to_images(maps, layout="nhw", scope="each")).tolist() == [[[0, 255]], [[0, 255]]]
    Path("maps").mkdir()
    for index, values in enumerate(maps):
        np.save(f"maps/{index}.npy", values * 1000)
    assert arrays(to_images("maps", range="minmax", scope="all")).tolist() == [[[0, 64]], [[0, 255]]]


def test_nearly_black_pictures_get_advice_that_works(cli):
    cli("to-npy -o x.npy", save("a.png", np.uint16([[0, 4095]])))
    assert "nearly black; --range minmax" in cli("to-image x.npy -o out.png").err
    assert "nearly black" not in cli("to-image x.npy --range minmax -o out.png").err
    assert picture("out.png").max() == 255


def test_each_filter_fills_the_range_in_torchs_layout_and_in_keras(cli):
    rng = np.random.default_rng(0)
    filters = (rng.normal(size=(8, 3, 5, 5)) * np.geomspace(0.01, 0.3, 8)[:, None, None, None]).astype(np.float32)
    drawn = arrays(to_images(filters))
    assert (drawn.min(axis=(1, 2, 3)) == 0).all() and (drawn.max(axis=(1, 2, 3)) == 255).all()
    same(arrays(to_images(filters.transpose(2, 3, 1, 0))), drawn)
    np.save("x.npy", rng.normal(size=(3, 3, 5, 2)))
    assert cli("to-image x.npy --layout hwio -o out/ --json").json["count"] == 10


def test_composite_adds_colours_with_a_range_for_each_channel(cli):
    np.save("x.npy", np.uint16([[[100, 300, 200]], [[0, 0, 9000]]])[None])
    cli("to-image x.npy --layout nchw --composite magenta,green -o out.png")
    assert picture("out.png").tolist() == [[[0, 0, 0], [255, 0, 255], [128, 255, 128]]]
    cli("to-image x.npy --layout nchw --composite red,blue --range 0:400,0:18000 -o out.png")
    assert picture("out.png").tolist() == [[[64, 0, 0], [191, 0, 0], [128, 0, 128]]]
    assert "1 colour for 2 channels" in cli("grid x.npy --layout nchw --composite red -o out.png", code=1).err


@pytest.mark.parametrize(("word", "fold"), [("max", np.max), ("mean", np.mean)])
def test_projection_folds_a_volume_a_stack_of_samples_or_an_image_files_pages(cli, word, fold):
    volume = noise(9, 7, 5).transpose(2, 0, 1)
    expected = np.rint(fold(volume, axis=0)).astype(np.uint8)
    for shape in ((1, 1, 5, 7, 9), (5, 7, 9), (1, 5, 7, 9)):
        np.save("x.npy", volume.reshape(shape))
        cli(f"to-image x.npy --project {word} -o out.png")
        same(picture("out.png"), expected)
    tifffile.imwrite("a.tif", volume, photometric="minisblack")
    same(np.asarray(grid("a.tif", project=word, zoom=1, captions="none"))[..., 0], expected)


@pytest.mark.parametrize(
    ("span", "labels"),
    [
        ((-1.699, 1.757), ("-1.7", "0.03", "1.76")),
        ((1000.1, 1000.3), ("1000.1", "1000.2", "1000.3")),
        ((0, 65534), ("0", "32767", "65534")),
        ((1e-9, 3e-9), ("1e-09", "2e-09", "3e-09")),
        ((-1e308, 1e308), ("-1e+308", "0", "1e+308")),
    ],
)
def test_a_bars_labels_have_the_digits_that_tell_them_apart(span, labels):
    assert ticks(span) == labels


def test_mean_projection_of_classes_invents_none(cli):
    stack = np.zeros((1, 1, 4, 6, 6), np.uint8)
    stack[:, :, 0, :3] = 8
    np.save("masks.npy", stack)
    assert "classes have no mean" in cli("to-image masks.npy --color index --project mean -o out.png").err
    assert np.unique(to_images(stack, color="index", project="mean")[0]).tolist() == [0, 8]


def test_keras_filters_are_suggested_for_weights_and_not_for_three_photos(cli):
    np.save("weights.npy", np.random.default_rng(0).normal(size=(3, 3, 32, 64)))
    np.save("photos.npy", np.broadcast_to(np.linspace(0, 1, 64), (3, 3, 32, 64)))
    assert "--layout hwio" in cli("grid weights.npy -o out.png").err
    assert "hwio" not in cli("grid photos.npy -o out.png").err


@pytest.mark.parametrize(("dtype", "nodata"), [("int16", -32768), ("uint16", 65535), ("float32", -9999)])
@pytest.mark.parametrize("side", [8, 1024])
def test_no_data_of_a_geotiff_is_magenta_and_sets_no_range(dtype, nodata, side):
    heights = np.repeat([nodata, 400, 650, 900], side * side // 4).reshape(side, side).astype(dtype)
    tifffile.imwrite("heights.tif", heights, extratags=[(42113, "s", 0, str(nodata))])
    sheet = sheet_of("heights.tif", cmap="viridis")
    assert [(bar.low, bar.high) for bar in sheet.bars] == [("400", "900")]
    assert sheet.tiles[0].pixels[0, 0].tolist() == [255, 0, 255]
