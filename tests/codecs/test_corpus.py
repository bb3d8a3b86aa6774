import hashlib

import numpy as np
import pytest
from support import SHARED, needs_shared, same, shared_json

import imgconv
from imgconv import Recipe

pytestmark = needs_shared
RECORDS = shared_json("corpus/manifest.json") or []
NATIVE = Recipe(color="native", dtype="native", layout="hwc")


def sha256(pixels):
    return hashlib.sha256(np.ascontiguousarray(pixels).tobytes()).hexdigest()


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["file"])
def test_corpus_file_gives_its_expected_pixels(record):
    pixels = imgconv.load(SHARED / "corpus" / record["file"], NATIVE)
    assert (list(pixels.shape), pixels.dtype.name) == (record["shape"], record["dtype"])
    if "visible_sha256" in record:
        assert sha256(pixels * (pixels[..., 3:] > 0)) == record["visible_sha256"]
    elif record["tolerance"] == 0:
        assert sha256(pixels) == record["pixel_sha256"]
    else:
        np.testing.assert_allclose(pixels.mean((0, 1)), record["means"], atol=record["tolerance"])
        if "thumb" in record:
            rows = np.array_split(pixels, 8)
            thumb = [[block.mean((0, 1)) for block in np.array_split(row, 8, axis=1)] for row in rows]
            np.testing.assert_allclose(thumb, record["thumb"], atol=record["tolerance"])


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["file"])
def test_every_page_of_a_corpus_file_converts(record):
    batch = imgconv.load(SHARED / "corpus" / record["file"], Recipe(size=8, pages="all"))
    assert batch.shape == (record["pages"], 3, 8, 8)


@pytest.mark.parametrize("record", [r for r in RECORDS if r["pages"] == 1], ids=lambda record: record["file"])
def test_half_a_corpus_file_never_gives_other_pixels(record):
    data = (SHARED / "corpus" / record["file"]).read_bytes()
    try:
        half = imgconv.load(data[: len(data) // 2], NATIVE)
    except imgconv.ImgconvError:
        return
    same(half, imgconv.load(data, NATIVE))  # only metadata was lost
