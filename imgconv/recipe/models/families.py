"""transformers' image processor classes, a row each. The facts are those of transformers 5.27."""

from collections.abc import Callable
from typing import Any, NamedTuple

from imgconv.core.choices import BACKENDS
from imgconv.recipe.models import scalings
from imgconv.recipe.models.base import Config, Fields, Lacking
from imgconv.recipe.presets import CLIP, HALVES, IMAGENET

_LANCZOS, _BILINEAR, _BICUBIC = 1, 2, 3
CROP, PAD, NORMALIZE = "do_center_crop", "do_pad", "do_normalize"


class Family(NamedTuple):
    name: str
    """Of the class, without `ImageProcessor`."""
    model_types: str
    """Those that use it when a config names no class, with spaces between."""
    defaults: Config
    ignores: tuple[str, ...] = ()
    """Usual steps that the class does not have, whatever its config says. A prefix limits one to a backend."""
    scaling: Callable[[Config], Fields] = scalings.usual
    own_steps: Callable[[Config], Fields] | None = None
    backends: tuple[str, ...] = BACKENDS
    exact: bool = True
    renamed: tuple[tuple[str, str], ...] = ()
    """Old keys that the class still reads, each with the key that it stands for."""
    from_processor: Callable[[Config], Config] | None = None
    """The settings that the model's whole processor, given its config, passes to the class."""


def _defaults(resample: int, size: Any, statistics: Fields, **others: Any) -> Config:
    normalize = {NORMALIZE: True, "image_mean": statistics["mean"], "image_std": statistics["std"]}
    return {"resample": resample, "size": size, **normalize, **others}


def _flip(config: Config) -> Fields:
    return {"color": "bgr"} if config["do_flip_channel_order"] else {}


def _second_division(config: Config) -> Fields:
    return {"divisor": config["image_std"]} if config["include_top"] else {}


def _square(config: Config) -> Fields:
    if not config[PAD]:
        return {}
    scaling = scalings.usual(config) if config["do_resize"] else {}
    if config[CROP] and not scalings.covers(scaling, scalings.box(config["crop_size"])):
        raise Lacking(f"{PAD} with a crop_size that pads again, in another colour")
    return {"square": True, "pad_value": [int(part * 255) for part in config["image_mean"]]}


def _pad_to_multiple(config: Config) -> Fields:
    return {"pad_multiple": config.get("size_divisor")} if config[PAD] else {}


def _pad_always(config: Config) -> Fields:
    return {"pad_to": scalings.box(config["pad_size"])} if config.get("pad_size") else {}


def _in_floats(config: Config) -> Fields:
    """It rescales before it resizes."""
    return {"float_resize": bool(config["do_resize"] and config["do_rescale"]), "arithmetic": "multiply"}


def _one_view(config: Config) -> Fields:
    if config.get("do_pan_and_scan"):
        raise Lacking("do_pan_and_scan")
    return {}


def _merged_patches(processor: Config) -> Config:
    if processor.get("processor_class") != "PixtralProcessor":
        return {}
    return {"patch_size": processor.get("patch_size", 16) * processor.get("spatial_merge_size", 1)}


def _rows(config: Config) -> Fields:
    return {"patchify": (config["patch_size"], config["merge_size"], config["temporal_patch_size"])}


_SHORTER: Config = {"default_to_square": False}
_CROPPED: Config = {**_SHORTER, CROP: True, "crop_size": 224}
_CLIP = _defaults(_BICUBIC, 224, CLIP, **_CROPPED)
_MOBILENET = _defaults(_BILINEAR, 256, HALVES, **_CROPPED)
_DETR = _defaults(
    _BILINEAR, {"shortest_edge": 800, "longest_edge": 1333}, IMAGENET, **_SHORTER, max_size=1333, do_pad=True
)
_MASKFORMER = _DETR | {"size": 800, "size_divisor": 32}
_OLD_PAD = (("pad_and_return_pixel_mask", PAD),)
_TORCH_ONLY = ("torchvision",)

FAMILIES = (
    Family("Beit", "beit data2vec-vision", _defaults(_BICUBIC, 224, HALVES, crop_size=224), (PAD,)),
    Family("Bit", "bit dinov2 focalnet hiera pixio", _CLIP),
    Family("Blip", "blip blip-2 instructblip", _defaults(_BICUBIC, 384, CLIP)),
    Family(
        "Chameleon",
        "chameleon",
        _defaults(_LANCZOS, 512, {"mean": 1, "std": 1}, **_CROPPED | {"crop_size": 512}, rescale_factor=0.0078),
    ),
    Family("ChineseCLIP", "chinese_clip", _CLIP),
    Family(
        "CLIP",
        "clip aimv2 aimv2_vision_model altclip florence2 git groupvit kosmos-2 metaclip_2 mlcd vipllava xclip",
        _CLIP,
        scaling=scalings.clip,
    ),
    Family("ConditionalDetr", "conditional_detr", _DETR, (CROP,), scalings.detr, renamed=_OLD_PAD),
    Family(
        "ConvNext",
        "convnext convnextv2 cvt regnet resnet",
        _defaults(_BICUBIC, 384, HALVES, **_SHORTER),
        (PAD,),
        scalings.convnext,
    ),
    Family("DeformableDetr", "deformable_detr lw_detr", _DETR, (CROP,), scalings.detr, renamed=_OLD_PAD),
    Family("DeiT", "deit", _defaults(_BICUBIC, 256, HALVES, do_center_crop=True, crop_size=224)),
    Family("Detr", "detr omdet-turbo table-transformer", _DETR, (CROP,), scalings.detr, renamed=_OLD_PAD),
    Family(
        "DINOv3ViT",
        "dinov3_vit",
        _defaults(_BILINEAR, 224, IMAGENET),
        (PAD,),
        own_steps=_in_floats,
        backends=_TORCH_ONLY,
        exact=False,
    ),
    Family(
        "DPT",
        "dpt depth_anything",
        _defaults(_BICUBIC, 384, HALVES, ensure_multiple_of=1, keep_aspect_ratio=False),
        (PAD, f"pil:{CROP}"),
        scalings.dpt,
        _pad_to_multiple,
    ),
    Family(
        "EfficientNet",
        "efficientnet align",
        _defaults(_BICUBIC, 346, HALVES, crop_size=289, include_top=True, rescale_offset=False),
        (PAD,),
        own_steps=_second_division,
    ),
    Family(
        "Gemma3",
        "gemma3 shieldgemma2 t5gemma2 t5gemma2_encoder",
        _defaults(_BILINEAR, 224, HALVES),
        (CROP, PAD),
        own_steps=_one_view,
    ),
    Family("GLPN", "glpn", {"resample": _BILINEAR, "size_divisor": 32}, (CROP, PAD), scalings.glpn),
    Family("GroundingDino", "grounding-dino mm-grounding-dino", _DETR, (CROP,), scalings.detr, renamed=_OLD_PAD),
    Family("LayoutLMv3", "layoutlmv3 udop", _defaults(_BILINEAR, 224, HALVES), (PAD,)),
    Family("Levit", "levit", _defaults(_BICUBIC, 224, IMAGENET, **_CROPPED), scaling=scalings.levit),
    Family("Llava", "llava", _CLIP, (PAD,), own_steps=_square),
    Family("Mask2Former", "mask2former", _MASKFORMER, (CROP, PAD), scalings.maskformer, _pad_always),
    Family("MaskFormer", "maskformer", _MASKFORMER, (CROP, PAD), scalings.maskformer, _pad_always),
    Family("MobileNetV1", "mobilenet_v1", _MOBILENET),
    Family("MobileNetV2", "mobilenet_v2", _MOBILENET, (PAD,)),
    Family(
        "MobileViT",
        "mobilevit mobilevitv2",
        {"resample": _BICUBIC, "size": 224, **_CROPPED, "crop_size": 256, "do_flip_channel_order": True},
        (PAD, NORMALIZE),
        own_steps=_flip,
    ),
    Family("OwlViT", "owlvit", _defaults(_BICUBIC, 768, CLIP, crop_size=768), renamed=(("rescale", "do_rescale"),)),
    Family(
        "Pixtral",
        "pixtral lighton_ocr mistral3 mistral_large4",
        _defaults(_BICUBIC, {"longest_edge": 1024}, CLIP, patch_size=16),
        (PAD,),
        scalings.pixtral,
        from_processor=_merged_patches,
    ),
    Family(
        "PoolFormer",
        "poolformer",
        _defaults(_BICUBIC, 224, IMAGENET, **_CROPPED, crop_pct=0.9),
        scaling=scalings.poolformer,
    ),
    Family("Pvt", "pvt pvt_v2", _defaults(_BICUBIC, 224, IMAGENET)),
    Family(
        "Qwen2VL",
        "qwen2_vl qwen2_5_vl qwen2_5_omni qwen3_vl qwen3_omni_moe qwen3_5 qwen3_5_moe qwen4 qwen4_exp qwen4_moe "
        "colqwen2 cosmos3_omni dots3_note exaone4_5 hyperclovax_vision_v2 lfm3_vl llava_onevision1_5",
        _defaults(
            _BICUBIC,
            {"shortest_edge": 56 * 56, "longest_edge": 28 * 28 * 1280},
            CLIP,
            patch_size=14,
            merge_size=2,
            temporal_patch_size=2,
        ),
        (CROP, PAD),
        scalings.qwen,
        _rows,
    ),
    Family(
        "RTDetr", "rt_detr deimv2", _defaults(_BILINEAR, (640, 640), IMAGENET, **_SHORTER, do_normalize=False), (CROP,)
    ),
    Family(
        "Sam",
        "sam sam_hq",
        _defaults(_BILINEAR, {"longest_edge": 1024}, IMAGENET, do_pad=True, pad_size=1024),
        scaling=scalings.sam,
    ),
    Family("Sam2", "sam2 sam2_video edgetam", _defaults(_BILINEAR, 1024, IMAGENET), backends=_TORCH_ONLY),
    Family(
        "Sam3",
        "sam3 sam3_lite_text sam3_tracker sam3_tracker_video sam3_video",
        _defaults(_BILINEAR, 1008, HALVES),
        backends=_TORCH_ONLY,
    ),
    Family("Segformer", "segformer upernet", _defaults(_BILINEAR, 512, IMAGENET), (CROP, PAD)),
    Family("Siglip", "siglip colpali gemma3n paligemma", _defaults(_BICUBIC, (224, 224), HALVES, **_SHORTER)),
    Family("Vilt", "vilt", _defaults(_BICUBIC, 384, HALVES, **_SHORTER, size_divisor=32), (CROP, PAD), scalings.vilt),
    Family(
        "ViT",
        "vit clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit_mae vit_msn",
        _defaults(_BILINEAR, 224, HALVES),
    ),
    Family("Yolos", "yolos", _DETR, (CROP,), scalings.yolos, renamed=_OLD_PAD),
)
