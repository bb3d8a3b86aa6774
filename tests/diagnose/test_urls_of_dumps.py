import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from support import save, scene, to_tensor

from imgconv import diff, grid, inspect

pytest.importorskip("aiohttp")


@pytest.fixture
def served(in_empty_folder):
    """The URL of the current folder, on a server that ignores ranges."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["x[1].npy", "x.npy?v=1", "x.npy?v=[1]"])
def test_brackets_and_a_query_make_no_glob_of_a_url(served, name):
    np.save(name.partition("?")[0], np.arange(24).reshape(2, 3, 4))
    (array,) = inspect(f"{served}/{name}").arrays
    assert (array.shape, array.max) == ((2, 3, 4), 23)


def test_image_with_brackets_in_its_url_is_converted_and_drawn(cli, served):
    save("p[1].png", scene(40, 30))
    cli(f"to-npy {served}/p[1].png --dtype uint8 --layout hwc -o x.npy")
    assert np.array_equal(np.load("x.npy"), scene(40, 30))
    assert np.array_equal(grid(f"{served}/p[1].png"), grid("p[1].png"))


@pytest.mark.parametrize("command", ["inspect", "to-npy -o y.npy", "grid -o y.png"])
def test_misspelt_option_after_a_name_is_named(cli, command):
    np.save("x.npy", np.zeros((4, 4), np.uint8))
    assert "'shpe' is not a reading flag" in cli(command, "x.npy[shpe=4,4]", code=2).err


def test_large_dump_is_read_from_a_server_that_ignores_ranges(served):
    values = np.arange(3_000_000, dtype=np.int32)
    np.save("x.npy", values)
    assert diff(values, f"{served}/x.npy").equal


def test_image_at_a_url_is_inspected_and_reproduced(served):
    save("a.png", scene(40, 30))
    assert inspect(f"{served}/a.png").folders[0].sizes == {"40x30": 1}
    difference = diff(f"{served}/a.png?token=secret", to_tensor([scene(40, 30)]))
    assert (difference.equal, difference.image) == (True, f"{served}/a.png")
