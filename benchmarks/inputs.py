"""The benchmarks' datasets, made from any folder of JPEG photos."""

import io
import itertools
import os
import shutil
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image


def files_in(folder, suffixes=(".jpg", ".jpeg", ".png")):
    return [path for path in sorted(Path(folder).rglob("*")) if path.suffix.lower() in suffixes]


def photos(folder):
    """The folder's JPEGs, as those up to 640 pixels and those from 1,024."""
    sides = {path: max(Image.open(path).size) for path in files_in(folder, (".jpg", ".jpeg"))}
    if not sides:
        sys.exit(f"{folder} has no JPEG photos.")
    small, large = [p for p in sides if sides[p] <= 640], [p for p in sides if sides[p] >= 1024]
    return small or list(sides), large or list(sides)


def copies(files, count, folder):
    folder.mkdir(parents=True)
    for index, file in zip(range(count), itertools.cycle(files)):
        shutil.copyfile(file, folder / f"{index:07d}{file.suffix.lower()}")
    return folder


def tiny_pngs(files, count, folder):
    """Different 32x32 crops of reduced photos."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    reduced = [Image.open(file).convert("RGB").resize((128, 128)) for file in files]
    for index in range(count):
        x, y = rng.integers(0, 97, 2).tolist()
        reduced[index % len(reduced)].crop((x, y, x + 32, y + 32)).save(folder / f"{index:07d}.png")
    return folder


def deep_pixels(file, size, bands):
    """A photo as 16-bit samples, with noise in the low bits as a sensor gives."""
    colors = np.asarray(Image.open(file).convert("RGB").resize(size))[..., np.arange(bands) % 3]
    return colors * np.uint16(256) + np.random.default_rng(0).integers(0, 256, colors.shape, np.uint16)


def deep_tiffs(files, count, bands, folder):
    """Uncompressed TIFFs of 3 megapixels. Hard links to 20 files save the disk, and outgrow the CPU's cache."""
    import tifffile

    folder.mkdir(parents=True)
    paths = [folder / f"{index:07d}.tif" for index in range(count)]
    for path, file in zip(paths[:20], itertools.cycle(files)):
        pixels = deep_pixels(file, (2000, 1500), bands).squeeze()
        tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig" if bands > 1 else None)
    for path, original in zip(paths[20:], itertools.cycle(paths[:20])):
        os.link(original, path)
    return folder


def scene(files, side, path):
    """A square of four 16-bit bands in compressed tiles, as satellites deliver."""
    import tifffile

    tiles = [zlib.compress(deep_pixels(file, (256, 256), 4).tobytes(), 1) for file in files]
    layout = {"tile": (256, 256), "compression": "zlib", "photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(path, itertools.cycle(tiles), shape=(side, side, 4), dtype=np.uint16, **layout)
    return path


def parquet(files, count, path):
    """A table of images and labels, in row groups of 100 as Hugging Face writes them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema({"image": pa.struct({"bytes": pa.binary(), "path": pa.string()}), "label": pa.int64()})
    rows = (
        {"image": {"bytes": file.read_bytes(), "path": f"{index:07d}.jpg"}, "label": index % 10}
        for index, file in zip(range(count), itertools.cycle(files))
    )
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        while group := list(itertools.islice(rows, 100)):
            writer.write_table(pa.Table.from_pylist(group, schema))
    return path


def webdataset(files, count, path):
    with tarfile.open(path, "w") as archive:
        for index, file in zip(range(count), itertools.cycle(files)):
            for suffix, data in (("cls", b"%d" % (index % 10)), ("jpg", file.read_bytes())):
                member = tarfile.TarInfo(f"{index:07d}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return path
