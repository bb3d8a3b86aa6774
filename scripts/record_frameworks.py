"""Records what the real frameworks make of sample_data/, so that the tests can hold imgconv to it without them.

Run it with a Python that has some of the frameworks. The records of those that it lacks are kept.
"""

import hashlib
import json
import sys
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from imgconv.recipe.models.families import FAMILIES  # noqa: E402

RECORDS = ROOT / "tests/recipe/recorded.json"
INPUTS = ("flowers/daisy.png", "mountains/noon.png")  # lossless, so that no codec's version matters
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

NEEDED = {"LayoutLMv3": {"apply_ocr": False}}
# Settings that reach steps which a class's defaults leave out.
VARIANTS = [
    ("CLIP", {"use_square_size": True}),
    ("CLIP", {"do_center_crop": None, "do_normalize": None, "resample": 1}),
    ("ConvNext", {"size": 224}),
    ("Detr", {"size": 200, "max_size": 270, "pad_size": {"height": 272, "width": 288}}),
    ("Detr", {"size": {"max_height": 101, "max_width": 150}}),
    ("DPT", {"size": 266, "keep_aspect_ratio": True, "ensure_multiple_of": 14}),
    ("DPT", {"do_resize": False, "do_pad": True, "size_divisor": 14}),
    ("DPT", {"size": 126, "ensure_multiple_of": 28}),
    ("EfficientNet", {"resample": 0, "rescale_factor": 1 / 127.5, "rescale_offset": True}),
    ("Llava", {"do_pad": True}),
    ("MobileViT", {"size": 223}),
    ("Pixtral", {"size": {"longest_edge": 200}}),
    ("Qwen2VL", {"max_pixels": 50000}),
    ("Qwen2VL", {"min_pixels": 300000, "patch_size": 16}),
    ("Vilt", {"size": 96}),
    ("ViT", {"rescale_factor": 0.003}),
    ("Yolos", {"size": 200, "max_size": 270}),
]
TIMM = [
    {"input_size": [3, *size], "crop_mode": mode, "crop_pct": 0.9, "interpolation": "bicubic"}
    for mode in ("center", "squash", "border")
    for size in ((160, 160), (128, 97))
]
OPEN_CLIP = [
    {"model_cfg": {"vision_cfg": {"image_size": size}}, "preprocess_cfg": {"resize_mode": mode, "fill_color": 9}}
    for mode in ("shortest", "squash", "longest")
    for size in (160, [128, 97])
]


def transformers_processor(config, backend):
    """A function from a PIL image to its arrays."""
    from transformers import AutoImageProcessor

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "preprocessor_config.json").write_text(json.dumps(config), "utf-8")
        return partial(AutoImageProcessor.from_pretrained(folder, backend=backend), return_tensors="pt")


def timm_transform(config):
    from timm.data import create_transform, resolve_data_config

    return create_transform(**resolve_data_config(pretrained_cfg=config["pretrained_cfg"]))


def open_clip_transform(config):
    from open_clip.transform import PreprocessCfg, image_transform_v2

    size = config["model_cfg"]["vision_cfg"]["image_size"]
    return image_transform_v2(PreprocessCfg(**config["preprocess_cfg"], size=size), is_train=False)


def _opened(transform):
    return lambda path: transform(Image.open(path))


def _processed(config, backend):
    processor = transformers_processor(config, backend)
    return lambda path: processor(Image.open(path))["pixel_values"]


def torchvision_cases():
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    steps = [v1.Resize(256), v1.CenterCrop(224), v1.ToTensor(), v1.Normalize(*IMAGENET)]
    yield {"preset": "imagenet"}, _opened(v1.Compose(steps))
    steps = [v2.ToImage(), v2.Resize(256), v2.CenterCrop(224), v2.ToDtype(torch.float32, scale=True)]
    yield {"preset": "torchvision-v2"}, _opened(v2.Compose([*steps, v2.Normalize(*IMAGENET)]))


def transformers_cases():
    dinov2 = {"size": {"shortest_edge": 256}, "image_mean": IMAGENET[0], "image_std": IMAGENET[1]}
    for preset, name, settings in (("clip", "CLIP", {}), ("vit", "ViT", {}), ("dinov2", "Bit", dinov2)):
        yield {"preset": preset}, _processed({"image_processor_type": f"{name}ImageProcessor", **settings}, "pil")
    for family in FAMILIES:
        for settings in [{}, *(settings for name, settings in VARIANTS if name == family.name)]:
            config = {"image_processor_type": f"{family.name}ImageProcessor", **settings, **NEEDED.get(family.name, {})}
            for backend in family.backends:
                yield {"like": config, "backend": backend}, _processed(config, backend)


def timm_cases():
    for config in ({"pretrained_cfg": settings} for settings in TIMM):
        yield {"like": config}, _opened(timm_transform(config))


def open_clip_cases():
    for config in OPEN_CLIP:
        yield {"like": config}, _opened(open_clip_transform(config))


def keras_cases():
    import keras

    def loaded(application, path):
        image = keras.utils.load_img(path, target_size=(224, 224))
        return application.preprocess_input(keras.utils.img_to_array(image))

    def from_directory(path):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, path.name).write_bytes(path.read_bytes())
            return next(iter(keras.utils.image_dataset_from_directory(folder, labels=None, verbose=False)))

    yield {"preset": "keras-caffe"}, partial(loaded, keras.applications.resnet50)
    yield {"preset": "keras-tf"}, partial(loaded, keras.applications.mobilenet_v2)
    yield {"preset": "keras-dataset"}, from_directory


def ultralytics_cases():
    import cv2
    from ultralytics.data.augment import LetterBox

    def letterboxed(path):  # then as its predictor's `preprocess` goes on
        boxed = LetterBox(640, auto=False)(image=cv2.imread(str(path)))
        return boxed[..., ::-1].transpose(2, 0, 1).astype(np.float32) / 255

    yield {"preset": "yolo"}, letterboxed


def opencv_cases():
    import cv2

    def resized(path):
        return cv2.resize(cv2.imread(str(path)), (224, 224)).astype(np.float32).transpose(2, 0, 1)

    yield {"preset": "datavec"}, resized


FRAMEWORKS = {
    "torchvision": torchvision_cases,
    "transformers": transformers_cases,
    "timm": timm_cases,
    "open_clip": open_clip_cases,
    "keras": keras_cases,
    "ultralytics": ultralytics_cases,
    "cv2": opencv_cases,
}


def summary(tensor):
    """Enough to recognise a tensor: its shape without lengths of 1, its hash, and a few evenly spread values."""
    array = np.ascontiguousarray(tensor)
    return {
        "shape": list(array.squeeze().shape),
        "sha256": hashlib.sha256(array).hexdigest()[:16],
        "values": [float(f"{value:.7g}") for value in array.flat[array.size // 7 :: array.size // 3 + 1]],
    }


def record():
    records = json.loads(RECORDS.read_text("utf-8")) if RECORDS.exists() else []
    for framework, cases in FRAMEWORKS.items():
        if find_spec(framework):
            made_by = {"framework": framework, "version": import_module(framework).__version__.partition("+")[0]}
            records = [old for old in records if old["framework"] != framework]
            for recipe, run in cases():
                results = {name: summary(run(ROOT / "sample_data" / name)) for name in INPUTS}
                records.append({**made_by, "recipe": recipe, "results": results})
    records.sort(key=lambda entry: list(FRAMEWORKS).index(entry["framework"]))
    RECORDS.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n", "utf-8")


if __name__ == "__main__":
    record()
