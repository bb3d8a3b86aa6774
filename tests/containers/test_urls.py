import http.client
import io
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from s3 import SECRET, point_client_at, s3  # noqa: F401
from support import same, snapshot, to_tensor

import imgconv
from imgconv.core import remote

# ruff: noqa: F811


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the S3 server, unless `server.fault(request)` says "refuse" or "drop"."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        fault = self.server.fault(self)
        if fault == "drop":
            self.close_connection = True
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if fault == "refuse":
            status, headers = 403, []
            data = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.server.target, timeout=20)
            connection.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
            answer = connection.getresponse()
            status, headers, data = answer.status, answer.getheaders(), answer.read()
            connection.close()
            if self.command == "PUT":
                self.server.written.append(self.path.rpartition("/")[2])
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding" and (name.lower() != "content-length" or self.command == "HEAD"):
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@pytest.fixture
def relay(s3, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    server.target, server.fault, server.written = s3.port, lambda request: None, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    point_client_at(monkeypatch, server.server_port)
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")  # or bodies would come in chunks
    monkeypatch.setattr(type(s3.fs), "retries", 1)
    yield server
    server.shutdown()
    server.server_close()


def stored(s3):
    return {name.split("/", 2)[2]: s3.fs.cat_file(name) for name in s3.fs.find(s3.url)}


def on_disk(folder):
    return {name: data for name, data in snapshot(folder).items() if data is not None}


@pytest.mark.parametrize(
    ("flags", "name", "opened"),
    [
        ("", "x.npy", "x.npy"),
        ("--compress", "x.npz", "x.npz"),
        ("", "sub/", "sub/"),
        ("--shard-size 2", "x.safetensors", "x.index.json"),
    ],
)
def test_output_at_a_url_has_the_bytes_of_a_local_one_and_opens(cli, pets, s3, flags, name, opened):
    for place in ("out", s3.url):
        cli(f"to-npy pets --labels folders {flags} -o {place}/{name}")
    assert stored(s3) == on_disk("out")
    samples = pickle.loads(pickle.dumps(imgconv.open(f"{s3.url}/{opened}")))
    same(np.stack([sample["image"] for sample in samples]), to_tensor(pets.values()))
    assert samples[4]["label"] == 1
    assert imgconv.inspect(f"{s3.url}/{opened}").arrays[0].shape == imgconv.inspect(f"out/{opened}").arrays[0].shape
    cli(f"to-image {s3.url}/{opened} -o back/")
    assert sorted(on_disk("back")) == sorted(pets)
    assert sorted(path.name for path in Path().iterdir()) == ["back", "out", "pets"]


def test_rerun_at_a_url_reuses_samples_and_removes_what_is_left_over(cli, pets, s3):
    cli(f"to-npy pets --labels folders --incremental --shard-size 2 -o {s3.url}/x.npy")
    assert cli(f"to-npy pets --labels folders --incremental --shard-size 2 --json -o {s3.url}/x.npy").json["up_to_date"]
    Path("pets/dog/b.png").unlink()
    for place in ("out", s3.url):
        report = cli(f"to-npy pets --incremental --shard-size 2 --json -o {place}/x.npy").json
    assert (report["reused"], stored(s3)) == (4, on_disk("out"))


def test_manifest_is_uploaded_last(cli, pets, s3, relay):
    for size in (2, 3):
        cli(f"to-npy pets --labels folders --size {size} -o {s3.url}/x.npy")
        assert relay.written[-1] == "x.npy.json"
        assert sorted(stored(s3)) == ["x.labels.npy", "x.npy", "x.npy.json"]


@pytest.mark.parametrize("fault", ["refuse", "drop"])
@pytest.mark.parametrize("has_previous", [False, True])
def test_failed_upload_changes_nothing(cli, pets, s3, relay, fault, has_previous):
    if has_previous:
        cli(f"to-npy pets --labels folders -o {s3.url}/x.npy")
    before = stored(s3)
    relay.fault = lambda request: fault if request.command == "PUT" and "x.labels.npy" in request.path else None
    error = cli(f"to-npy pets --labels folders --size 2 -o {s3.url}/x.npy", code=1).err
    assert f"cannot upload {s3.url}/x.labels.npy" in error and "Nothing was changed" in error
    assert SECRET not in error and stored(s3) == before


def test_connection_lost_midway_marks_the_output_incomplete_until_a_rerun(cli, pets, s3, relay):
    cli(f"to-npy pets --labels folders -o {s3.url}/x.npy")
    relay.written.clear()
    relay.fault = lambda request: "drop" if "x.labels.npy" in relay.written else None
    line = f"to-npy pets --labels folders --sample 2 -o {s3.url}/x.npy"
    assert "incomplete" in cli(line, code=1).err
    relay.fault = lambda request: None
    assert "x.npy is incomplete" in cli(f"inspect {s3.url}/x.npy", code=1).err
    with pytest.raises(imgconv.ImgconvError, match="is incomplete"):
        imgconv.open(f"{s3.url}/x.npy")
    cli(line)
    assert len(np.load(io.BytesIO(stored(s3)["x.labels.npy"]))) == len(imgconv.open(f"{s3.url}/x.npy")) == 2
    assert sorted(stored(s3)) == ["x.labels.npy", "x.npy", "x.npy.json"]


def test_users_own_file_at_a_url_is_not_replaced(cli, pets, s3):
    s3.fs.pipe_file(f"{s3.url}/x.labels.npy", b"mine")
    assert "Move or delete it" in cli(f"to-npy pets --labels folders -o {s3.url}/x.npy", code=1).err
    assert stored(s3) == {"x.labels.npy": b"mine"}


def test_wrong_key_is_told_before_any_image_is_converted(cli, pets, s3, monkeypatch):
    Path("pets/cat/0.png").write_bytes(b"junk")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    error = cli(f"to-npy pets -o {s3.url}/x.npz", code=1).err
    assert s3.url in error and "another-secret" not in error


def test_cluster_writes_shards_to_a_url(cli, pets, s3):
    distributed = pytest.importorskip("distributed")
    s3.fs.put("pets", f"{s3.url}/pets", recursive=True)
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        cli(f"to-npy {s3.url}/pets --shard-size 2 --scheduler {cluster.scheduler_address} -o {s3.url}/out/x.npy")
    samples = imgconv.open(f"{s3.url}/out/x.index.json")
    same(np.stack([sample["image"] for sample in samples]), to_tensor(pets.values()))


@pytest.mark.parametrize("size", [200, 760])
def test_large_file_at_a_url_is_checked_against_its_manifest(cli, pets, size):
    fsspec = pytest.importorskip("fsspec")
    cli(f"to-npy pets --size {size} -o memory://large/x.npy")
    assert len(imgconv.open("memory://large/x.npy")) == 5
    memory = fsspec.filesystem("memory")
    memory.pipe_file("/large/x.npy", memory.cat_file("/large/x.npy")[:-4] + b"edit")
    with pytest.raises(imgconv.ImgconvError, match="has changed"):
        imgconv.open("memory://large/x.npy")
    memory.rm("/large", recursive=True)


def test_any_fsspec_file_system_holds_an_output(cli, pets, tmp_path):
    pytest.importorskip("fsspec")
    for size in (2, 3):
        for place in ("out", f"file://{tmp_path.as_posix()}/new/deep"):
            cli(f"to-npy pets --labels folders --size {size} -o {place}/x/")
    assert on_disk("new/deep") == on_disk("out")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bucket/x.npy", "s3://bucket/x.npy"),
        ("sftp://ann:p@ss@127.0.0.1:22/x.npy", "sftp://127.0.0.1:22/x.npy"),
        ("http://127.0.0.1:80/a@2x.png?X-Amz-Signature=abc&b=1", "http://127.0.0.1:80/a@2x.png"),
        ("s3://bucket/part-?.tar", "s3://bucket/part-?.tar"),
    ],
)
def test_url_is_shown_without_credentials(url, shown):
    assert remote.shown(url) == f"{remote.locate(url)!r}" == shown


def test_backends_message_loses_the_urls_secrets():
    with pytest.raises(imgconv.ImgconvError) as caught, remote.errors("read", "ftp://ann:opensesame@127.0.0.1/x"):
        raise RuntimeError("login with opensesame failed")
    assert str(caught.value) == "cannot read ftp://127.0.0.1/x: login with *** failed."


@pytest.mark.parametrize("output", ["x.npy", "x.npy --no-manifest"])
def test_input_at_a_url_is_not_replaced(cli, pets, s3, output):
    cli(f"to-npy pets -o {s3.url}/x.npy")
    before = stored(s3)
    assert "also an input" in cli(f"to-npy {s3.url}/x.npy --size 2 -o {s3.url}/{output}", code=1).err
    assert stored(s3) == before


def test_input_is_not_replaced_under_its_file_url(cli, pets, tmp_path):
    pytest.importorskip("fsspec")
    cli("to-npy pets -o x.npy")
    assert "also an input" in cli(f"to-npy x.npy --size 2 -o file://{tmp_path.as_posix()}/x.npy", code=1).err
