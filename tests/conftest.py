import io
import json
import shlex
import sys
from typing import NamedTuple

import pytest
from support import foreign_flags, noise, save

from imgconv.cli.main import run


class Result(NamedTuple):
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsysbinary, monkeypatch):
    """Runs a command line in this process, and checks its exit code. Further arguments are not split."""

    def call(line, *more, code=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsysbinary.readouterr()
        arguments = [*shlex.split(line), *map(str, more)]
        exit_code = run(arguments)
        data, err = capsysbinary.readouterr()
        assert code is None or exit_code == code, err.decode()
        assert not foreign_flags(arguments, err.decode()), f"advice names a flag that the command lacks: {err.decode()}"
        return Result(exit_code, data, err.decode())

    return call


@pytest.fixture
def pets():
    """Five 8x6 images in two class folders under pets/, by name."""
    names = ["cat/1.png", "cat/2.png", "cat/10.png", "dog/a.png", "dog/b.png"]
    images = {name: noise(8, 6, seed=seed) for seed, name in enumerate(names)}
    for name, pixels in images.items():
        save(f"pets/{name}", pixels)
    return images
