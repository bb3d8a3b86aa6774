import ast
import re
from pathlib import Path

import numpy as np
import pytest
from support import COMMANDS, ROOT, flags_of, manifest, noise, save

import imgconv


def test_skipped_lines_are_capped_and_the_manifest_has_them_all(cli):
    save("in/good.png", noise(2, 2))
    for number in range(50):
        Path(f"in/{number}.png").touch()
    err = cli("to-npy in --on-error skip -q -o x.npy").err
    assert err.count("skipped:") == 21 and "30 more files" in err and len(manifest("x.npy")["skipped"]) == 50


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_summary_does_not_claim_a_range_that_the_numbers_leave(cli, dtype):
    save("a.tif", np.array([[-32768, 980]], dtype))
    summary, *notes = cli("to-npy a.tif --color gray -o x.npy").err.splitlines()
    assert "0..1" not in summary and "--input-range" in "".join(notes)


def messages(path):
    """A module's text constants, but for its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
    ]


def test_every_flag_that_the_source_names_belongs_to_a_command():
    known = {"--version"}.union(*map(flags_of, COMMANDS))
    for path in (ROOT / "imgconv").rglob("*.py"):
        for named in re.findall(r"(?<![\w-])--[a-z][a-z-]+", "\n".join(messages(path))):
            assert any(flag.startswith(named) for flag in known), f"{path} names {named}"


@pytest.mark.parametrize(
    "call",
    [
        lambda: imgconv.convert([b"\x89PNG"], "x.npy"),
        lambda: imgconv.convert(b"a.png", "x.npy"),
        lambda: imgconv.convert([noise(2, 2)], "x.npy"),
        lambda: imgconv.convert("a.png", None),
        lambda: imgconv.convert("a.png", "x.npy", depfile=3),
        lambda: imgconv.convert("a.png", "x.npy", depends_on=[3]),
        lambda: imgconv.convert("a.png", "x.npy", "imagenet"),
        lambda: imgconv.convert("a.png", "x.npy", colour="red"),
        lambda: imgconv.convert("a.png", "{split}.npy", split=3),
        lambda: imgconv.load({"image": 1}),
    ],
)
def test_argument_of_the_wrong_type_is_an_imgconv_error(call):
    save("a.png", noise(2, 2))
    with pytest.raises(imgconv.ImgconvError):
        call()


def test_report_has_a_short_repr(pets):
    report = imgconv.convert("pets", "x.npy", labels="folders")
    assert repr(report) == "Report(output='x.npy', count=5, shape=(5, 3, 6, 8), dtype='float32')"
