import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHARED, needs_shared, noise, pillow_resize, same, save, shared_json

from imgconv import ImgconvError, Recipe, load
from imgconv.recipe.presets import PRESETS

RECORDS = (shared_json("reference/presets.json") or {}).get("presets", [])


@needs_shared
@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["preset"])
@pytest.mark.parametrize("order", ["auto", "horizontal"])
def test_preset_gives_its_frameworks_bytes(record, order):
    for name, result in record["results"].items():
        expected = result.get("pillow_12", result) if order == "horizontal" else result
        tensor = load(SHARED / "reference/inputs" / name, Recipe.preset(record["preset"], pass_order=order))
        assert list(tensor.shape) == [1, *expected["shape"]]
        assert hashlib.sha256(tensor.tobytes()).hexdigest() == expected["sha256"]


def test_size_on_a_preset_scales_its_shorter_side():
    image = Image.fromarray(noise(500, 375))
    cropped = pillow_resize(image, (584, 438), Image.BILINEAR).crop((100, 27, 484, 411))
    same(
        load(image, Recipe.preset("imagenet", size=384)),
        load(cropped, Recipe(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))),
    )


def test_tensorsharp_and_cntk_are_planar_bgr_at_the_images_own_size():
    pixels = noise(7, 5, 4)
    planes = pixels[..., [2, 1, 0, 3]].transpose(2, 0, 1)[None].astype(np.float32)
    same(load(pixels, Recipe.preset("cntk")), planes[:, :3])
    same(load(pixels, Recipe.preset("tensorsharp")), planes[:, :3] / 255)
    same(load(pixels, Recipe.preset("tensorsharp", color="bgra")), planes / 255)


@pytest.mark.parametrize("name", PRESETS)
def test_printed_flags_spell_the_preset_out(cli, name):
    save("a.png", noise(61, 47))
    cli(f"to-npy a.png {cli(f'presets {name.upper()}').out} -o flags.npy")
    cli(f"to-npy a.png --preset {name} -o preset.npy")
    same(np.load("flags.npy"), np.load("preset.npy"))
    assert name in cli("presets").out and cli("presets --json").json[name]["flags"]


def like(**config):
    Path("preprocessor_config.json").write_text(json.dumps(config))
    return Recipe.like("preprocessor_config.json")


IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@pytest.mark.parametrize(
    ("config", "recipe"),
    [
        ({"image_processor_type": "CLIPImageProcessor"}, Recipe.preset("clip")),
        ({"do_normalize": True, "do_resize": True, "size": 224}, Recipe.preset("vit")),
        ({"image_processor_type": "ViTImageProcessor", "size": {"height": 224, "width": 224}}, Recipe.preset("vit")),
        ({"feature_extractor_type": "CLIPFeatureExtractor", "size": 224, "crop_size": 224}, Recipe.preset("clip")),
        (
            {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 256}, **IMAGENET},
            Recipe.preset("dinov2"),
        ),
        ({"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, **IMAGENET}, Recipe.preset("dinov2")),
        (
            {"size": {"height": 10, "width": 20}, "do_normalize": False, "do_rescale": False},
            Recipe(size=(20, 10), range=(0, 255)),
        ),
    ],
)
def test_hugging_face_config_in_old_or_new_spelling_gives_its_recipe(config, recipe):
    assert like(**config) == recipe


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"size": 224, "do_pad": True}, "do_pad"),
        ({"size": 224, "resample": 5}, "resample 5"),
        ({"hidden_size": 768}, "neither"),
    ],
)
def test_config_with_a_step_that_imgconv_lacks_is_refused_by_name(config, named):
    with pytest.raises(ImgconvError, match=named):
        like(**config)


@pytest.mark.parametrize(
    ("output", "given"), [("a.npy", "a.npy"), ("a.npy", "a.npy.json"), ("a.npz", "a.npz"), ("a/", "a")]
)
def test_like_repeats_an_earlier_recipe_with_its_bias_image(cli, pets, output, given):
    np.save("bias.npy", np.random.default_rng(0).normal(size=(4, 4, 3)))
    flags = "--size 4 --color bgr --layout nhwc --bias bias.npy"
    cli(f"to-npy pets {flags} -o {output}")
    cli(f"to-npy pets {flags} -o expected.npy")
    Path("bias.npy").unlink()
    cli(f"to-npy pets --like {given} -o b.npy")
    same(np.load("b.npy"), np.load("expected.npy"))
