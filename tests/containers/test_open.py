import json
import multiprocessing
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import noise, same, save, to_tensor

import imgconv
from imgconv import ImgconvError, Recipe

KINDS = {
    "x.npy": "x.npy",
    "x.npz": "x.npz",
    "x.npz --compress": "x.npz",
    "x.safetensors": "x.safetensors",
    "x.raw": "x.raw",
    "x.h": "x.h",
    "out/": "out",
    "out/ --format raw": "out",
    "x.npy --shard-size 2": "x.index.json",
    "x.npz --shard-size 2": "x.index.json",
}


@pytest.mark.parametrize("output", KINDS)
def test_every_kind_of_output_gives_images_names_labels_and_masks(cli, pets, output):
    for name, pixels in pets.items():
        save(f"masks/{name}", pixels[..., 0] % 4)
    cli(f"to-npy pets --labels folders --masks masks -o {output}")
    samples = imgconv.open(KINDS[output])
    assert (len(samples), samples.classes, samples.recipe) == (5, ["cat", "dog"], Recipe())
    for sample, (name, pixels) in zip(samples, pets.items(), strict=True):
        assert (sorted(sample), sample["name"]) == (["image", "label", "mask", "name"], name)
        assert sample["label"] == name.startswith("dog") and type(sample["label"]) is int
        same(sample["image"], to_tensor([pixels])[0])
        same(sample["mask"], pixels[..., 0] % 4)
        assert sample["image"].flags.writeable


@pytest.mark.parametrize("output", [output for output in KINDS if "x.h" not in output])
def test_boxes_targets_and_multi_hot_labels_stay_with_their_image(cli, output):
    boxes = {"a": [[1, 1, 2, 2], [0, 0, 4, 3]], "b": [], "c": [[2, 1, 3, 3]]}
    for seed, name in enumerate(boxes):
        save(f"in/{name}.png", noise(8, 4, seed=seed))
    Path("t.csv").write_text("image,tags,age\na.png,x|y,1.5\nb.png,y,2\nc.png,x,3\n")
    coco = {
        "images": [{"id": at, "file_name": f"{name}.png", "width": 8, "height": 4} for at, name in enumerate(boxes)],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [
            {"id": 9 * at + n, "image_id": at, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for at, own in enumerate(boxes.values())
            for n, (x0, y0, x1, y1) in enumerate(own)
        ],
    }
    Path("coco.json").write_text(json.dumps(coco))
    cli(f"to-npy in --labels t.csv --label-column tags --multi '|' --targets age --boxes coco.json -o {output}")
    samples = imgconv.open(KINDS[output])
    assert (samples.box_classes, samples.target_names) == (["thing"], ["age"])
    for sample, own, label, age in zip(samples, boxes.values(), ([1, 1], [0, 1], [1, 0]), (1.5, 2, 3), strict=True):
        assert sorted(sample) == ["box_labels", "boxes", "image", "label", "name", "targets"]
        same(sample["boxes"], np.float32(own).reshape(-1, 4))
        same(sample["box_labels"], np.zeros(len(own), np.int64))
        same(sample["label"], np.float32(label))
        same(sample["targets"], np.float32([age]))


@pytest.mark.parametrize("output", ["x.npy", "out/", "out/ --format raw", "x.npz --shard-size 1"])
def test_rows_of_patches_are_cut_to_their_image(cli, output):
    save("in/a.png", np.full((2, 4, 3), 1, np.uint8))
    save("in/b.png", np.full((4, 6, 3), 2, np.uint8))
    cli(f"to-npy in --patchify 2 --layout rows --dtype uint8 -o {output}")
    first, second = imgconv.open(KINDS.get(output, "x.index.json"))
    same(first["image"], np.full((2, 12), 1, np.uint8))
    same(second["image"], np.full((6, 12), 2, np.uint8))


@pytest.mark.parametrize("output", ["x.npy", "out/"])
def test_layout_without_n_gives_its_one_sample(cli, pets, output):
    cli(f"to-npy pets/cat/1.png --layout hwc --dtype uint8 -o {output}")
    (sample,) = imgconv.open(output)
    same(sample["image"], pets["cat/1.png"])


def test_it_is_a_sequence_with_a_short_repr(cli, pets):
    cli("to-npy pets --labels folders -o x.npy")
    samples = imgconv.open(Path("x.npy"))
    assert repr(samples) == "<Samples x.npy: 5 samples, 2 classes>"
    assert [samples[-1]["name"], samples[np.int64(1)]["name"]] == ["dog/b.png", "cat/2.png"]
    assert [sample["name"] for sample in samples[3:]] == ["dog/a.png", "dog/b.png"]
    with pytest.raises(IndexError):
        samples[5]


@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_worker_process_reads_from_a_small_pickle(cli, pets, method, monkeypatch):
    cli("to-npy pets --compress -o x.npz")
    samples = imgconv.open("x.npz")
    assert len(pickle.dumps(samples)) < 600
    monkeypatch.chdir("pets")
    with multiprocessing.get_context(method).Pool(1) as pool:
        same(pool.apply(operator.getitem, (samples, 4))["image"], to_tensor(pets.values())[4])


@pytest.mark.parametrize("output", ["x.npy", "out/"])
def test_output_that_is_written_again_is_never_mixed_with_the_old(cli, pets, output):
    cli(f"to-npy pets -o {output}")
    samples = imgconv.open(output)
    cli(f"to-npy pets --color bgr -o {output}")
    for stale in (samples, pickle.loads(pickle.dumps(samples))):
        with pytest.raises(ImgconvError, match=r"since"):
            stale[0]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda: Path("x.npy").unlink(), "no such file"),
        (lambda: Path("x.npy.json").unlink(), "has no manifest"),
        (lambda: Path("x.labels.npy").unlink(), "x.labels.npy"),
        (lambda: np.save("x.labels.npy", np.ones(5, np.int64)), "changed"),
        (lambda: np.save("x.npy", np.ones((5, 3, 6, 8), np.float32)), "changed"),
    ],
)
def test_output_that_is_not_whole_is_refused(cli, pets, damage, said):
    cli("to-npy pets --labels folders -o x.npy")
    damage()
    with pytest.raises(ImgconvError, match=said):
        imgconv.open("x.npy")


def test_one_hot_rows_open_as_labels(cli):
    cli("onehot - -o x.npy", stdin=b"b\na\n")
    assert [sample["label"].tolist() for sample in imgconv.open("x.npy")] == [[0, 1], [1, 0]]
