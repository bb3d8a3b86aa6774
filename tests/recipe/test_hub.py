"""`hf:` in a process of its own, since huggingface_hub reads its settings when it is imported."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import process

from imgconv import Recipe
from imgconv.recipe.presets import IMAGENET

pytest.importorskip("huggingface_hub")
VIT = "google/vit-base-patch16-224"


def presets(model, tmp_path, **settings):
    environment = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub"), **settings}
    return process("presets", f"hf:{model}", "--json", env=environment, text=True)


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("model", "recipe"),
    [
        (VIT, Recipe.preset("vit")),
        ("timm/resnet18.a1_in1k@main", Recipe(shorter=235, size=224, filter="bicubic", **IMAGENET)),
        ("facebook/detr-resnet-50", Recipe(shorter=800, longer=1333, sizing="detr", **IMAGENET)),
    ],
)
def test_a_model_is_followed_by_name_and_then_offline(model, recipe, tmp_path):
    online = presets(model, tmp_path)
    if "the Hub did not give it" in online.stderr:
        pytest.skip(f"the Hub cannot be reached: {online.stderr}")
    assert Recipe(**json.loads(online.stdout)[f"hf:{model}"]["recipe"]) == recipe
    assert {path.suffix for path in tmp_path.glob("hub/*/snapshots/*/*")} == {".json"}
    offline = {"HF_HUB_OFFLINE": "1"} if model == VIT else {"HF_ENDPOINT": closed_port()}
    assert presets(model, tmp_path, **offline).stdout == online.stdout


def test_no_network_and_no_cache_is_a_clear_error(tmp_path):
    result = presets(VIT, tmp_path, HF_ENDPOINT=closed_port())
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: hf:{VIT} is not in the cache") and "network" in result.stderr


@pytest.mark.parametrize(
    ("code", "said"), [("RepoNotFound", "no such model"), ("RevisionNotFound", "no revision"), ("GatedRepo", "gated")]
)
def test_the_hubs_refusal_is_a_clear_error(code, said, tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        result = presets(VIT, tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_OFFLINE="0")
        server.shutdown()
    assert result.returncode == 1 and said in result.stderr
