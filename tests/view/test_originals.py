import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import manifest, picture, same, save, scene, snapshot

FORMATS = ["png", "jpg", "webp", "bmp", "tiff"]


def as_version_1(output):
    """The release recorded no source's size."""
    document = manifest(output)
    del document["source_bytes"]
    Path(f"{output}.json").write_text(json.dumps(document | {"format_version": 1}))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("flags", ["--color gray", "--size 4"])
def test_original_is_never_replaced(cli, format, flags):
    save(f"in/a.{format}", scene(20, 14))
    cli(f"to-npy in {flags} -o x.npy")
    before = snapshot("in")
    for line in (f"to-image x.npy --format {format} -o in/", f"to-image x.npy -o in/a.{format}"):
        assert "original" in cli(line, code=1).err
        if format != "bmp":  # an earlier result could have its name and size
            assert "original" in cli(f"{line} --overwrite", code=1).err
    assert "original" in cli(f"grid x.npy -o in/a.{format}", code=1).err
    assert snapshot("in") == before


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("described", ["", "--no-manifest"])
def test_earlier_results_are_replaced(cli, format, described):
    save(f"in/a.{format}", scene(20, 14))
    runs = [
        ("--size 9", "--compression 3 --quality 50"),
        ("--size 8", ""),
        ("--color gray", ""),
        ("--color gray", "--cmap labels"),
    ]
    seen = set()
    for converting, drawing in runs:
        cli(f"to-npy in {converting} {described} -o x.npy")
        (file,) = cli(f"to-image x.npy --format {format} {drawing} -o out/ --json").json["files"]
        seen.add(Path(file).read_bytes())
    assert len(seen) == len(runs)


def test_original_that_was_edited_since_is_not_replaced_unasked(cli):
    cli("to-npy --color gray -o x.npy", save("in/a.png", scene(20, 14)))
    save("in/a.png", scene(30, 14))
    for output in ("in/", "in/a.png"):
        assert "--overwrite" in cli(f"to-image x.npy -o {output}", code=1).err
    same(picture("in/a.png"), scene(30, 14))


def test_photo_that_was_not_converted_is_not_replaced_unasked(cli):
    cli("to-npy -o x.npy", save("in/a.png", scene(20, 14)))
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    for format, options in (("jpg", {}), ("jpg", {"subsampling": 0, "exif": exif}), ("webp", {"exif": exif})):
        save(f"in/a.{format}", scene(20, 14), **options)
        assert "--overwrite" in cli(f"to-image x.npy --format {format} -o in/", code=1).err


def test_where_nothing_can_tell_it_asks(cli):
    save("in/0000.png", scene(20, 14))
    np.save("x.npy", np.zeros((14, 20), np.uint8))
    assert "--overwrite" in cli("to-image x.npy -o in/", code=1).err
    same(picture("in/0000.png"), scene(20, 14))
    cli("to-image x.npy -o in/ --overwrite")
    assert not picture("in/0000.png").any()


def test_file_that_the_user_names_is_replaced(cli):
    save("figure.png", scene(20, 14))
    np.save("x.npy", np.zeros((14, 20), np.uint8))
    cli("to-image x.npy -o figure.png")
    assert not picture("figure.png").any()


def test_manifest_of_version_1_tells_originals_from_results(cli):
    save("in/a.png", scene(20, 14))
    cli("to-npy in --color gray -o x.npy")
    as_version_1("x.npy")
    assert "original" in cli("to-image x.npy -o in/", code=1).err
    cli("to-image x.npy -o out/")
    cli("to-image x.npy --cmap magma -o out/")
    assert picture("out/a.png").shape == (14, 20, 3)


def test_one_original_keeps_all_the_pictures_from_appearing(cli, pets):
    cli("to-npy pets --size 4 -o x.npy")
    Path("out/dog").mkdir(parents=True)
    shutil.copy("pets/dog/b.png", "out/dog")
    before = snapshot("out")
    assert "looks like the original" in cli("to-image x.npy -o out/", code=1).err
    assert snapshot("out") == before
