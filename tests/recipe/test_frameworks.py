"""Against the real frameworks: `make test-frameworks`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import ROOT, SAMPLES, noise, same, script

from imgconv import Recipe, convert, deconv_output_length, grid, load

pytestmark = pytest.mark.frameworks
EIGHT_BIT = [path for path in sorted(SAMPLES.glob("*/*")) if path.suffix != ".tif"]


@pytest.mark.parametrize(("size", "shorter"), [(224, 256), (384, 438), (97, 110)])
def test_imagenet_preset_equals_torchvisions_image_folder(size, shorter):
    from torchvision import datasets, transforms

    normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    steps = transforms.Compose(
        [transforms.Resize(shorter), transforms.CenterCrop(size), transforms.ToTensor(), normalise]
    )
    folder = datasets.ImageFolder(SAMPLES, steps)
    convert(SAMPLES, "x.npz", Recipe.preset("imagenet", size=size, orient=False), labels="folders")
    ours = np.load("x.npz")
    assert ours["classes"].tolist() == folder.classes
    for (path, _), (tensor, label) in zip(folder.samples, folder, strict=True):
        if Path(path) in EIGHT_BIT:
            row = ours["names"].tolist().index(Path(path).relative_to(SAMPLES).as_posix())
            same(ours["images"][row], tensor.numpy())
            assert ours["labels"][row] == label


@pytest.mark.parametrize("count", [1, 5, 11])
def test_grid_equals_make_grid(count):
    import torch
    from torchvision.utils import make_grid

    batch = np.stack([noise(9, 7, seed=seed) for seed in range(count)]).transpose(0, 3, 1, 2)
    mosaic = grid(batch, cols=8, gap=2, zoom=1, captions="none", background="black")
    same(np.asarray(mosaic), make_grid(torch.tensor(batch)).numpy().transpose(1, 2, 0))


def test_deconv_equals_conv_transpose():
    import torch

    layer = torch.nn.ConvTranspose1d(1, 1, 5, stride=3, padding=2, output_padding=1, dilation=2)
    assert (
        deconv_output_length(9, 5, stride=3, padding=2, output_padding=1, dilation=2)
        == layer(torch.zeros(1, 9)).shape[1]
    )


PROCESSORS = [
    "ViT",
    "CLIP",
    "ChineseCLIP",
    "Bit",
    "ConvNext",
    "Siglip",
    "Beit",
    "Blip",
    "Segformer",
    "MobileNetV1",
    "MobileNetV2",
]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, settings) for name in PROCESSORS for settings in ({}, {"size": 230})),
        ("DeiT", {"do_center_crop": False}),
        ("MobileViT", {"size": 288}),
        ("CLIP", {"size": {"shortest_edge": 101}, "crop_size": {"height": 64, "width": 97}, "resample": 1}),
        ("ViT", {"rescale_factor": 1 / 127.5, "do_normalize": False}),
    ],
)
def test_like_a_config_equals_transformers(name, settings):
    import transformers

    Path("preprocessor_config.json").write_text(
        json.dumps({"image_processor_type": f"{name}ImageProcessor", **settings})
    )
    processor = getattr(transformers, f"{name}ImageProcessorPil").from_pretrained(".")
    for path in EIGHT_BIT[::2]:
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        same(load(path, Recipe.like(".")), processor(image, return_tensors="np")["pixel_values"])


def test_pytorch_recipe_runs(tmp_path):
    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    assert script("scripts/run_examples.py").refreshed(page, tmp_path, with_torch=True) == page
