"""Inputs, tables and label files at URLs."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from s3 import s3  # noqa: F401
from support import encoded, manifest, same, to_tensor

from imgconv import grid

fsspec = pytest.importorskip("fsspec")


@pytest.fixture(params=["memory", "s3"])
def url(request, pets, tmp_path):
    """Where the pets are, with tables and archives of them."""
    rows = "".join(f"pets/{name},{name[:3]}\n" for name in pets)
    Path("t.csv").write_text("file,label\n" + rows.replace(".png", "", 1))
    for format in ("zip", "gztar"):
        shutil.make_archive("a", format, "pets")
    root = request.getfixturevalue("s3").url if request.param == "s3" else f"memory://{tmp_path.name}"
    system, path = fsspec.core.url_to_fs(root)
    for file in Path().rglob("*.*"):
        system.pipe_file(f"{path}/{file.as_posix()}", file.read_bytes())
    return root


def test_every_kind_of_input_is_read_at_a_url(cli, pets, url):
    for given in (
        "{0}/pets --labels folders",
        "{0}/pets/*/*.png --labels {0}/t.csv",
        "{0}/t.csv --label-column label --incremental",
        "t.csv --root {0} --label-column label",
        "{0}/*.zip --labels folders --shuffle",
        "{0}/a.tar.gz --labels folders",
    ):
        cli(f"to-npy {given.format(url)} -o x.npy")
        found = manifest("x.npy")
        names = ["/".join(name.removesuffix(".png").split("/")[-2:]) + ".png" for name in found["names"]]
        assert sorted(names) == sorted(pets)
        same(np.load("x.npy"), to_tensor(pets[name] for name in names))
        assert [found["classes"][label] for label in found["labels"]] == [name[:3] for name in names]


def test_folder_of_images_at_a_url_is_drawn(cli, pets, url):
    same(np.asarray(grid(f"{url}/pets/")), np.asarray(grid("pets")))


def test_parquet_is_read_at_a_url(cli, pets, url):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    with fsspec.open(f"{url}/hub/train.parquet", "wb") as file:
        parquet.write_table(pa.table({"image": list(map(encoded, pets.values()))}), file, row_group_size=2)
    cli(f"to-npy {url}/hub -o x.npy")
    same(np.load("x.npy"), to_tensor(pets.values()))


class Guarded(fsspec.get_filesystem_class("memory")):
    """A store in memory whose URLs carry credentials."""

    protocol = "guarded"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.rpartition("@")[2].partition("?")[0])


@pytest.fixture
def guarded(pets, tmp_path):
    fsspec.register_implementation("guarded", Guarded, clobber=True)
    Guarded().pipe({f"{tmp_path.name}/{name}": encoded(pixels) for name, pixels in pets.items()})
    return f"guarded://user:hunter22@{tmp_path.name}"


def test_credentials_reach_no_name_manifest_or_message(cli, guarded):
    Path("t.csv").write_text(f"url\n{guarded}/cat/1.png?token=hunter22\n{guarded}/gone.png?token=hunter22\n")
    for given in (guarded, f"{guarded}/cat/1.png?token=hunter22 pets", "t.csv", f"{guarded}/gone.tar"):
        result = cli(f"to-npy {given} --on-error skip --depfile x.d --json -o x.npy", code=None)
        assert result.code == given.endswith(".tar")
        assert "hunter22" not in result.out + result.err + Path("x.npy.json").read_text() + Path("x.d").read_text()


COCO = '{"images": [], "categories": [{"id": 1, "name": "cat"}], "annotations": [%s]}'


@pytest.mark.parametrize(
    ("flag", "name", "text", "code"),
    [
        ("--boxes", "a.json", COCO % '{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}', 0),
        ("--boxes", "a.json", COCO % "{}", 1),
        ("--boxes", "a.json", "{", 1),
        ("--boxes", "a.yaml", "names: [cat]", 1),
        ("--labels folders --classes", "a.txt", "cat\ndog", 0),
        ("--labels folders --classes", "a.txt", "cat\ncat", 1),
        ("--labels", "a.csv", "file,label\n1.png,x", 1),
        ("--like", "a.json", '{"size": 4}', 0),
        ("--like", "a.json", "[]", 1),
        ("--files-from", "a.txt", "pets/cat/1.png", 0),
    ],
)
def test_credentials_of_a_flags_file_stay_out_too(cli, guarded, tmp_path, flag, name, text, code):
    Guarded().pipe(f"{tmp_path.name}/{name}", text.encode())
    result = cli(f"to-npy pets {flag} {guarded}/{name}?token=hunter22 --depfile x.d --json -o x.npy", code=code)
    assert "hunter22" not in result.out + result.err + "".join(file.read_text() for file in Path().glob("x.*[dn]"))


def test_downloads_overlap(cli, guarded, monkeypatch):
    together, original = threading.Barrier(5, timeout=20), Guarded.cat_file

    def cat_file(self, path):
        together.wait()
        return original(self, path)

    monkeypatch.setattr(Guarded, "cat_file", cat_file)
    assert cli(f"to-npy {guarded} -j 1 -o x.npy --json").json["count"] == 5


def test_outage_is_an_error_even_when_bad_images_are_skipped(cli, guarded, monkeypatch):
    def cat_file(self, path):
        raise ConnectionResetError("connection reset")

    monkeypatch.setattr(Guarded, "cat_file", cat_file)
    assert "connection reset" in cli(f"to-npy {guarded} --on-error skip -o x.npy", code=1).err
