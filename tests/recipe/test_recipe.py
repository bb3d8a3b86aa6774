import dataclasses

import pytest

from imgconv import ImgconvError, Recipe


def test_text_and_python_values_give_the_same_frozen_recipe():
    recipe = Recipe(size="640X480", color="BGR", range="-1:1", mean="[0.5, 0.5, 0.5]", no_orient=True)
    assert recipe == Recipe(size=(640, 480), color="bgr", range=(-1, 1), mean=[0.5] * 3, orient=False)
    assert dataclasses.replace(recipe, size=8).size == (8, 8)
    assert Recipe(**recipe.to_json()) == recipe
    with pytest.raises(dataclasses.FrozenInstanceError):
        recipe.size = None


def test_another_fit_replaces_a_presets_shorter_side():
    assert Recipe.preset("imagenet", fit="pad").shorter is None
    assert Recipe.preset("vit", shorter=256).fit == "crop"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"size": "224,112"}, "WxH"),
        ({"size": 0}, "WxH"),
        ({"fit": "cover"}, "needs a --size"),
        ({"mean": 0.5, "dtype": "uint8"}, "--quantize"),
        ({"quantize": "0.1,0"}, "integer type"),
        ({"std": (1, 0, 1)}, "cannot be 0"),
        ({"mean": (1, 2)}, "2 numbers"),
        ({"range": "1:1"}, "LO:HI"),
        ({"layout": "nhw"}, "--color gray"),
        ({"pages": "depth", "layout": "nchw"}, "ncdhw"),
        ({"background": "blurple"}, "colour"),
        ({"colour": "rgb"}, "no field"),
    ],
)
def test_contradictions_are_refused_with_the_way_out(fields, said):
    with pytest.raises(ImgconvError, match=said):
        Recipe(**fields)
