import shutil
import tarfile

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import manifest, noise, same, save

MASK = noise(6, 4, 0) % 5


@pytest.mark.parametrize(("folder", "flags"), [("in", ""), ("in", "--masks in"), ("masks", "--masks masks")])
def test_suffix_pairs_a_mask_beside_its_image_or_in_a_folder(cli, folder, flags):
    save("in/a.jpg", noise(6, 4))
    save(f"{folder}/a_mask.png", MASK)
    cli(f"to-npy in --mask-suffix _mask {flags} -o x.npy")
    assert manifest("x.npy")["names"] == ["a.jpg"]
    same(np.load("x.masks.npy"), [MASK])


def test_missing_mask_points_to_the_suffix(cli):
    save("in/a.jpg", noise(6, 4))
    save("masks/a-seg.png", MASK)
    assert "--mask-suffix=-seg" in cli("to-npy in --masks masks -o x.npy", code=1).err
    cli("to-npy in --masks masks --mask-suffix=-seg -o x.npy")


def test_index_that_merges_with_the_padding_is_noted(cli):
    save("in/a.png", noise(6, 4))
    save("masks/a.png", (MASK > 2) * np.uint8(255))
    line = "to-npy in --masks masks -o x.npy --size 6"
    assert "--mask-pad-value" in cli(f"{line} --fit pad").err
    assert "--mask-pad-value" not in cli(line).err + cli(f"{line} --fit pad --mask-pad-value 9").err
    assert np.load("x.masks.npy")[0, 0].tolist() == [9] * 6


def test_jpeg_mask_is_noted(cli):
    save("in/a.png", noise(6, 4))
    save("masks/a.jpg", MASK)
    assert "JPEG" in cli("to-npy in --masks masks -o x.npy").err


def test_float_mask_of_whole_numbers_keeps_them(cli):
    save("in/a.png", noise(3, 1))
    save("masks/a.tif", np.float32([[0, 1, 300]]))
    cli("to-npy in --masks masks -o x.npy")
    assert np.load("x.masks.npy").tolist() == [[[0, 1, 300]]] and np.load("x.masks.npy").dtype.kind in "iu"


def test_mask_of_the_unturned_size_is_told_of_no_orient(cli):
    exif = Image.Exif()
    exif[274] = 8
    save("in/a.jpg", noise(6, 4), exif=exif)
    save("masks/a.png", MASK)
    assert "--no-orient" in cli("to-npy in --masks masks -o x.npy", code=1).err
    cli("to-npy in --masks masks --no-orient -o x.npy")


@pytest.mark.parametrize("times", [1, 2], ids=["one volume", "a volume for each time"])
def test_volume_mask_follows_the_axes_of_an_ome_stack(cli, times):
    volumes = noise(6, 4 * 3 * times, 0).reshape(times, 3, 4, 6)
    save("masks/other.png", MASK)
    tifffile.imwrite("masks/s0.tif", volumes, photometric="minisblack")
    tifffile.imwrite("s0.ome.tif", np.zeros((2, 3, 2, 4, 6), np.uint16), metadata={"axes": "TZCYX"})
    cli("to-npy s0.ome.tif --pages axes --page-range 1:3 --masks masks -o x.npy")
    same(np.load("x.masks.npy"), np.broadcast_to(volumes[:, 1:3], (2, 2, 4, 6)))


@pytest.mark.parametrize("flags", ["", "--shuffle"])
def test_archive_is_not_opened_again_for_each_mask(cli, monkeypatch, flags):
    for number in range(9):
        for ending in (".png", "_m.png"):
            save(f"in/{number}{ending}", np.full((2, 2), number, np.uint8))
    shutil.make_archive("a", "gztar", "in")
    opened, original = [], tarfile.open
    monkeypatch.setattr(tarfile, "open", lambda **options: opened.append(options) or original(**options))
    cli(f"to-npy a.tar.gz --mask-suffix _m {flags} --dtype uint8 -j 1 -o x.npy")
    same(np.load("x.masks.npy"), np.load("x.npy")[:, 0])
    assert len(opened) == 2  # to list it, and to read it
