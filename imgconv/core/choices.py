"""The words that options take, default first, and the stated limits. `--help` imports only this."""

COLORS = ("rgb", "bgr", "rgba", "bgra", "gray", "native", "index")
FITS = ("stretch", "cover", "pad", "crop")
ANCHORS = ("center", "top-left")
CROP_ROUNDINGS = ("even", "floor", "floor-ceil")
ROUNDINGS = ("even", "away")
ARITHMETICS = ("divide", "multiply", "multiply64", "fused")
BACKENDS = ("pil", "torchvision")
PASS_ORDERS = ("auto", "horizontal")
FLOAT_DTYPES = ("float32", "float16", "bfloat16", "float64")
INTEGER_DTYPES = ("uint8", "uint16", "int8", "int16", "int32", "int64")
DTYPES = (*FLOAT_DTYPES, *INTEGER_DTYPES, "native")
STORED_DTYPES = (*FLOAT_DTYPES, *INTEGER_DTYPES, "uint32", "uint64", "bool")
LAYOUTS = ("nchw", "nhwc", "nhw", "chw", "hwc", "hw", "ncdhw", "ndhwc", "ncw", "nwc", "flat", "rows")
LAYOUT_WORDS = (*LAYOUTS, "channels_first", "channels_last")
PAGES = ("first", "all", "depth", "channels", "axes")
ON_ERROR = ("stop", "skip")
TENSOR_FORMATS = ("npy", "raw")
IMAGE_FORMATS = ("png", "bmp", "tiff", "jpg", "webp")
PIXEL_FORMATS = ("nv12", "nv21", "i420", "yuyv", "uyvy", "rgb565")
BYTE_ORDERS = ("little", "big")

MAX_PIXELS = 500_000_000
MEMORY_MB = 512
