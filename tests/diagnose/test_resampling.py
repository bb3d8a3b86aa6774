import io

import numpy as np
import pytest
from PIL import Image, ImageFilter
from support import encoded, scene, script, to_tensor

from imgconv import diff
from imgconv.diagnose.causes import edits, resampling

cv2 = pytest.importorskip("cv2")

PHOTO = Image.fromarray(scene(400, 300))


def resized(method=Image.BILINEAR, photo=PHOTO):
    return np.asarray(photo.resize((96, 96), method))


SMALL = resized()
GRAY = np.asarray(Image.fromarray(SMALL).convert("L").convert("RGB"))
HALF, TINY = (np.asarray(PHOTO.resize((side, side), Image.BILINEAR)) for side in (48, 32))


def causes(a, b):
    return diff(to_tensor([a]), to_tensor([np.clip(np.rint(b), 0, 255)])).causes


def with_half_the_color(pixels):
    """As after a camera's YUV 4:2:0."""
    gray, *colors = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    halved = [plane[::2, ::2].repeat(2, axis=0).repeat(2, axis=1) for plane in colors]
    return cv2.cvtColor(cv2.merge([gray, *halved]), cv2.COLOR_YCrCb2RGB)


def gray_noise(spread):
    return np.random.default_rng(0).normal(0, spread, (96, 96, 1))


@pytest.mark.parametrize(
    "other",
    [resized(Image.NEAREST), resized(Image.LANCZOS), resized(Image.BOX), cv2.resize(np.asarray(PHOTO), (96, 96))],
)
def test_another_filter_is_resampling(other):
    assert causes(SMALL, other) == ["resampling"]
    assert causes(SMALL, other[..., ::-1]) == ["channel-order", "resampling"]


def test_another_pass_order_is_resampling():
    one, other = (resized(photo=PHOTO.resize(between, Image.BILINEAR)) for between in ((96, 300), (400, 96)))
    assert "pass order or rounding" in diff(to_tensor([one]), to_tensor([other])).explanations[0]


def jittered(pixels):
    maps = np.indices((96, 96))[::-1] + np.random.default_rng(0).normal(0, 0.3, (2, 96, 96))
    return cv2.remap(pixels, *np.float32(maps), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


EDITED = {
    edits.is_local: (SMALL, np.concatenate([resized(Image.NEAREST)[:48], SMALL[48:]])),
    edits.is_sparse: (SMALL, np.where(gray_noise(1) > 0.3, resized(Image.NEAREST), SMALL)),
    edits.is_noise: (SMALL, SMALL + gray_noise(8)),
    edits.is_denoising: (HALF, HALF - np.clip(HALF - cv2.GaussianBlur(HALF * 1.0, (0, 0), 2), -4, 4)),
    edits.is_tone_curve: (TINY, 128 * (TINY / 255) ** 0.8),
    edits.is_in_color: (SMALL, with_half_the_color(SMALL)),
    edits.is_jpeg: (GRAY, np.asarray(Image.open(io.BytesIO(encoded(GRAY, "jpeg", quality=75))))),
    edits.is_convolution: (SMALL, cv2.GaussianBlur(SMALL, (0, 0), 0.4)),
    edits.is_wide_convolution: (TINY, np.asarray(Image.fromarray(TINY).filter(ImageFilter.GaussianBlur(2)))),
    edits.is_adaptive_filter: (SMALL, cv2.bilateralFilter(SMALL, 5, 75, 75)),
    edits.is_picked_from_neighbours: (SMALL, jittered(SMALL)),
    edits.is_warp: (SMALL, np.asarray(Image.fromarray(SMALL).rotate(0.7, Image.BICUBIC))),
}


@pytest.mark.parametrize("rule", edits.EDITS)
def test_each_rule_alone_keeps_an_edit_from_passing_for_resampling(rule, monkeypatch):
    assert causes(*EDITED[rule]) == []
    monkeypatch.setattr(resampling, "EDITS", [other for other in edits.EDITS if other is not rule])
    assert "resampling" in causes(*EDITED[rule])


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_median_along_either_axis_is_not_resampling(axes):
    filtered = SMALL
    for axis in axes:
        filtered = np.median([np.roll(filtered, step, axis) for step in (-1, 0, 1)], axis=0)
    assert causes(SMALL, filtered) == []


def test_edits_of_two_strengths_are_not_resampling():
    blurred = [cv2.GaussianBlur(SMALL, (0, 0), spread) for spread in (0.4, 0.9)]
    assert diff(to_tensor([SMALL, SMALL]), to_tensor(blurred)).causes == []


def test_edit_that_darkens_is_no_scale_with_resampling():
    assert causes(SMALL, cv2.morphologyEx(SMALL, cv2.MORPH_OPEN, np.ones((3, 3)))) == []
    assert causes(SMALL, resized(Image.NEAREST) * 0.95) == []


def test_faint_filter_is_no_other_pass_order():
    assert causes(SMALL, SMALL + 0.06 * (cv2.blur(SMALL, (3, 3)) - SMALL.astype(float))) == []


def test_feature_maps_are_never_resampling():
    one, other = (np.tile(to_tensor([resized(method)]), (1, 3, 1, 1)) for method in (Image.BILINEAR, Image.BOX))
    assert diff(one, other).causes == []


def test_resampling_must_hold_in_the_other_samples():
    dim = SMALL // 2
    assert diff(to_tensor([SMALL, dim]), to_tensor([resized(Image.BOX), dim[::-1]])).causes == []


def test_benchmark_names_its_planted_mistakes():
    photos = [Image.fromarray(scene(400, 300, seed)) for seed in range(6)]
    right, total = script("benchmarks/causes.py").score(photos, {}, rounds=1)
    assert len(total) == 19 and right == total


def test_noise_on_the_frames_of_a_video_is_no_other_order():
    frames = to_tensor(PHOTO.crop((at, 0, 340 + at, 300)).resize((96, 96)) for at in range(0, 16, 2))
    assert diff(frames, frames + np.random.default_rng(0).normal(0, 0.03, frames.shape)).causes == []


def test_resampling_is_named_with_another_order_of_samples():
    one, other = ([small, np.roll(small, 40, axis=0)] for small in (SMALL, resized(Image.NEAREST)))
    assert diff(to_tensor(one), to_tensor(other[::-1])).causes == ["sample-order", "resampling"]
