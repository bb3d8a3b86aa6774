"""The extensions that mark a file as an image."""

IMAGE_SUFFIXES = frozenset(
    {
        *("png", "apng", "jpg", "jpeg", "jpe", "jfif", "mpo", "bmp", "gif", "webp", "avif", "avifs"),
        *("tif", "tiff", "btf", "jp2", "j2k", "j2c", "jpc", "jpf", "jpx", "exr", "heic", "heif", "hif"),
        *("pbm", "pgm", "ppm", "pnm", "pam", "pfm"),
    }
)


def without_suffix(name: str) -> str:
    """A name without its image extension. Any other dot is part of the name."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and stem and suffix.lower() in IMAGE_SUFFIXES else name
