"""Every `--filter`, the default first, and where its Resampler lives in transform/resamplers/."""

FILTERS = {
    "bilinear": "pillow.BILINEAR",
    "nearest": "pillow.NEAREST",
    "bicubic": "pillow.BICUBIC",
    "lanczos": "pillow.LANCZOS",
    "box": "pillow.BOX",
    "cv-linear": "opencv.LINEAR",
    "cv-nearest": "opencv.NEAREST",
    "cv-area": "opencv.AREA",
    "cv-cubic": "opencv.CUBIC",
    "torch-bilinear": "torch.BILINEAR",
    "torch-nearest": "torch.NEAREST",
    "torch-bicubic": "torch.BICUBIC",
    "torch-lanczos": "torch.LANCZOS",
    "tf-bilinear": "tensorflow.BILINEAR",
}
