"""A real S3 server on 127.0.0.1: SeaweedFS, from IMGCONV_WEED or the PATH. Use `from s3 import s3`."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, NamedTuple

import pytest

KEY, SECRET = "test-key", "test-secret-not-real"
BUCKET = "imgconv-tests"


class Store(NamedTuple):
    url: str
    """An empty prefix, without a final slash."""
    fs: Any
    port: int


def point_client_at(monkeypatch, port):
    """Through the environment, so that other processes follow. No AWS file or metadata service is consulted."""
    import s3fs

    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
        monkeypatch.delenv(name)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    weed = os.environ.get("IMGCONV_WEED") or shutil.which("weed")
    if not weed:
        pytest.skip("needs SeaweedFS: put `weed` on the PATH, or name it in IMGCONV_WEED")
    port = _server(weed)
    point_client_at(monkeypatch, port)
    fs = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{port}", use_listings_cache=False)
    _wait_for_bucket(fs)
    yield Store(f"s3://{BUCKET}/{uuid.uuid4().hex}", fs, port)
    s3fs.S3FileSystem.clear_instance_cache()


@cache
def _server(weed):
    """It starts once, for the first test that needs it, and holds back writes for its first 15 seconds."""
    folder = tempfile.mkdtemp(prefix="imgconv-s3-")
    names = [f"{part}.{port}" for part in ("master", "volume", "filer", "s3") for port in ("port", "port.grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    flags = ["-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    flags += ["-master.volumeSizeLimitMB=64", "-volume.max=32", *(f"-{name}={port}" for name, port in ports.items())]
    flags += [
        "-master.peers=none",
        "-s3.port.iceberg=0",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
    ]
    settings = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "HOME": folder}
    quiet = subprocess.DEVNULL
    server = subprocess.Popen([weed, "server", *flags], cwd=folder, env=settings, stdout=quiet, stderr=quiet)
    atexit.register(_stop, server, folder)
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            return ports["s3.port"]
        time.sleep(0.1)
    pytest.fail(f"{weed} ended with exit code {server.returncode}")


def _stop(server, folder):
    server.kill()
    server.wait()
    shutil.rmtree(folder, ignore_errors=True)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _wait_for_bucket(fs):
    """The server takes requests a moment before it can store them."""
    deadline = time.monotonic() + 60
    while True:
        try:
            fs.makedirs(BUCKET, exist_ok=True)
            fs.pipe_file(f"{BUCKET}/ready", b"1")
            return fs.pipe_file(f"{BUCKET}/ready", b"2")  # this one waits until its volumes are made
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
