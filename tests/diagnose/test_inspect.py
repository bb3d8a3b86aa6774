import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import SAMPLES, noise, save, to_tensor

from imgconv import inspect
from imgconv.diagnose import moments

BATCH = to_tensor(noise(8, 8, seed=seed) for seed in range(4))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16, np.int16, bool])
@pytest.mark.parametrize("piece", [100, 700, 5000])
def test_statistics_equal_numpys_however_the_file_is_cut(layout, dtype, piece, monkeypatch):
    monkeypatch.setattr(moments, "_PIECE", piece)
    planes = np.random.default_rng(0).normal(3, 50, (5, 3, 17, 19)).clip(0).astype(dtype)
    wide = planes.astype(np.float64)
    (info,) = inspect(planes if layout == "nchw" else planes.transpose(0, 2, 3, 1), jobs=2).arrays
    assert info.layout == layout
    for found, values in ((info, wide), *zip(info.channels, wide.swapaxes(0, 1), strict=True)):
        expected = [values.min(), values.max(), values.mean(), values.std()]
        np.testing.assert_allclose([found.min, found.max, found.mean, found.std], expected, rtol=1e-11)


def test_large_mean_does_not_swallow_a_small_spread():
    values = np.random.default_rng(0).normal(10_000, 1, (4, 3, 200, 200)).astype(np.float32)
    assert inspect(values).arrays[0].std == pytest.approx(values.astype(np.float64).std(), rel=1e-9)


def test_json_is_strict_and_covers_the_finite_values(cli):
    np.savez(
        "x.npz",
        some=np.array([1, 3, np.nan, np.inf]),
        none=np.full((2, 2), np.nan),
        text=np.array(["a"]),
        empty=np.zeros(0),
    )
    some, none, text, empty = cli("inspect x.npz --json").json["arrays"]
    assert [some[key] for key in ("name", "shape", "min", "max", "mean", "std", "nan", "inf")] == [
        "some",
        [4],
        1,
        3,
        2,
        1,
        1,
        1,
    ]
    assert (none["mean"], none["nan"], text["dtype"], empty["warnings"]) == (None, 4, "<U1", ["it is empty"])


def changed(where, value):
    batch = BATCH.copy()
    batch[where] = value
    return batch


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (BATCH * 0, "all zeros"),
        (changed(2, 0.5), "1 constant sample, all one value: 2"),
        (changed(3, BATCH[1]), "1 duplicate sample: 3 = 1"),
        (changed(np.s_[:, 1], 0), "1 dead channel, constant throughout: 1"),
        (BATCH / 255, "divided by 255 twice"),
    ],
)
def test_what_looks_wrong_is_pointed_out(array, said):
    (warning,) = inspect(array).arrays[0].warnings
    assert said in warning
    assert inspect(BATCH).arrays[0].warnings == []


def test_manifest_gives_the_recipe_and_class_counts(cli, pets):
    cli("to-npy pets --size 4 --color bgr --labels folders -o x.npy")
    shown = cli("inspect x.npy").out
    assert "--color bgr --size 4" in shown and "cat (3), dog (2)" in shown and "histogram" in shown


def test_values_prints_a_slice(cli):
    np.save("x.npy", np.arange(24).reshape(2, 3, 4))
    assert cli("inspect x.npy --values 1,:2,1:3").out == "13 14\n17 18\n"
    cli("inspect x.npy --values 9", code=1)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--expect-shape -1,3,8,8 --expect-dtype float32 --expect-range 0:1 --expect-finite", None),
        ("--expect-shape -1,3,8", "expected shape (-1, 3, 8), but it is (4, 3, 8, 8)"),
        ("--expect-dtype uint8", "but it is float32"),
        ("--expect-range 0:0.5", "values span 0:1"),
        ("--key broken --expect-finite", "1 NaN"),
        ("--key broken --expect-range 0:1", "1 NaN"),
    ],
)
def test_expectations_gate_with_exit_1(cli, flags, said):
    np.savez("x.npz", images=BATCH, labels=np.arange(4))
    if "broken" in flags:
        np.savez("x.npz", images=BATCH, broken=changed((0, 0, 0, 0), np.nan))
    result = cli(f"inspect x.npz -q {flags}", code=int(bool(said)))
    assert (said or "") in result.err and not result.out


def test_gate_fails_on_numbers_that_it_cannot_check(cli):
    np.save("x.npy", np.array([1j]))
    cli("inspect x.npy --expect-finite", code=1)


def test_folder_is_counted_by_kind(cli):
    shutil.copytree(SAMPLES, "in")
    shutil.copy("in/flowers/aster.jpg", "in/planets/copy.jpg")
    Path("in/bad.png").write_bytes(b"")
    (found,) = cli("inspect in --json").json["folders"]
    assert found["formats"] == {"JPEG": 6, "PNG": 3, "WebP": 2, "BMP": 1, "TIFF": 1}
    assert (found["depths"], found["modes"]) == ({"8-bit": 12, "16-bit": 1}, {"RGB": 11, "RGBA": 1, "gray": 1})
    assert (found["rotated"], found["multipage"]) == (["mountains/dusk.jpg"], ["planets/moon.tif"])
    assert found["duplicates"] == [["flowers/aster.jpg", "planets/copy.jpg"]]
    assert (found["unreadable"][0]["name"], found["classes"]["planets"]) == ("bad.png", 5)


def test_stats_are_ready_to_paste(cli):
    for seed in range(3):
        save(f"in/{seed}.png", noise(9, 9, seed=seed) // (seed + 1))
    cli("to-npy in -o x.npy " + cli("inspect in --stats").out.partition("stats")[2])
    np.testing.assert_allclose(
        [np.load("x.npy").mean((0, 2, 3)), np.load("x.npy").std((0, 2, 3))], [[0] * 3, [1] * 3], atol=1e-4
    )
