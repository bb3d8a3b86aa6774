"""Times imgconv beside its peers: whole processes, interleaved, on the same cores."""

import argparse
import filecmp
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import IMGCONV, compile_imgconv, remove, timed
from inputs import copies, deep_tiffs, parquet, photos, scene, tiny_pngs, webdataset

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
FAR_BEHIND = 3  # a peer that takes so many times as long is run only once


def race(title, commands, output, rounds, codes=(0,)):
    """`commands` maps a name to a command. The first is the one that the others are measured against."""
    timings = {name: [] for name in commands}
    first = next(iter(timings.values()))
    for _ in range(rounds):
        for name, command in commands.items():
            if not timings[name] or timings[name][0].seconds < FAR_BEHIND * first[0].seconds:
                remove(output)
                timings[name].append(timed(command, codes))
    ours = median(timing.seconds for timing in first)
    print(f"\n{title}\n  {'':<22}{'seconds':>9}{'/ first':>9}{'peak MB':>9}")
    for name, runs in timings.items():
        seconds = median(timing.seconds for timing in runs)
        print(f"  {name:<22}{seconds:>9.3f}{seconds / ours:>9.2f}{max(t.megabytes for t in runs):>9.0f}", flush=True)
    remove(output)


def check_equal(ours, theirs, output):
    timed(theirs)
    expected = output.rename(output.with_name("expected.npy"))
    timed(ours)
    if not filecmp.cmp(output, expected, shallow=False):
        sys.exit(f"{ours} and {theirs} wrote different bytes.")
    expected.unlink()


def jpegs(files, count, kind, work, rounds):
    folder, output = copies(files, count, work / kind / "images"), work / "out.npy"
    ours = [*IMGCONV, "to-npy", folder, "--preset", "imagenet", "-o", output]
    names = ("decoding_alone", "opencv", "pillow", "libvips", "torchvision")
    commands = {"imgconv": ours, **{name: [*PEERS, name, folder, output] for name in names}}
    if kind == "large":
        commands["imgconv --draft"] = [*ours, "--draft"]
    check_equal(ours, commands["pillow"], output)
    race(f"{count:,} {kind} JPEGs, --preset imagenet", commands, output, rounds)


def tiny(files, work, rounds):
    folder, output = tiny_pngs(files, 20_000, work / "tiny"), work / "out.npy"
    commands = {"imgconv": [*IMGCONV, "to-npy", folder, "--dtype", "uint8", "--layout", "nhwc", "-o", output]}
    commands |= {name: [*PEERS, name, folder, output] for name in ("tiny_opencv", "tiny_pillow")}
    check_equal(commands["imgconv"], commands["tiny_pillow"], output)
    race("20,000 PNGs of 32x32, to uint8 NHWC", commands, output, rounds)


def deep(files, count, bands, work, rounds):
    folder, output = deep_tiffs(files, count, bands, work / "deep"), work / "out.npy"
    ours = [*IMGCONV, "to-npy", folder, "--color", "native", "--size", 512, "-o", output]
    commands = {"imgconv": ours, "deep_opencv": [*PEERS, "deep_opencv", folder, output]}
    race(f"{count} TIFFs of 3 megapixels, 16 bits x {bands}, to 512x512 float32", commands, output, rounds)


def tables(files, work, rounds):
    folder, output = copies(files, 2000, work / "images"), work / "out.npy"
    table, archive = parquet(files, 2000, work / "x.parquet"), webdataset(files, 2000, work / "x.tar")
    ours = [*IMGCONV, "to-npy", "--preset", "imagenet", "-o", output]
    commands = {
        "imgconv, Parquet": [*ours, table, "--label-column", "label"],
        "imgconv, WebDataset": [*ours, archive, "--labels", ".cls"],
        "imgconv, a folder": [*ours, folder],
        "parquet_opencv": [*PEERS, "parquet_opencv", table, output],
        "tar_opencv": [*PEERS, "tar_opencv", archive, output],
        "datasets_map": [*PEERS, "datasets_map", table, output],
    }
    check_equal(commands["imgconv, Parquet"], commands["imgconv, WebDataset"], output)
    race("2,000 small JPEGs with labels, --preset imagenet", commands, output, rounds)


def patches(files, work, rounds):
    image, output = scene(files, 10_000, work / "scene.tif"), work / "out.npy"
    ours = [*IMGCONV, "to-npy", image, "--patch", 512, "--color", "native", "--dtype", "native", "-o", output]
    commands = {"imgconv": ours, "patches_tifffile": [*PEERS, "patches_tifffile", image, output]}
    check_equal(ours, commands["patches_tifffile"], output)
    race("A 10,000x10,000 tiled TIFF, 16 bits x 4, to patches of 512x512", commands, output, rounds)


def difference(files, work, rounds):
    folder = copies(files, 204, work / "images")
    a, b = work / "a.npy", work / "b.npy"
    for tensor, filter in ((a, "bilinear"), (b, "cv-linear")):
        timed([*IMGCONV, "to-npy", folder, "--preset", "imagenet", "--filter", filter, "-o", tensor])
    commands = {"imgconv": [*IMGCONV, "diff", a, b], "numpy, with no cause": [*PEERS, "numpy_difference", a, b]}
    race("diff, two 123 MB tensors that were resized differently", commands, work / "out", rounds, codes=(0, 1))


def tensor_of(files, count, path):
    folder = copies(files, count, path.with_suffix(""))
    timed([*IMGCONV, "to-npy", folder, "--size", 256, "--fit", "cover", "--no-manifest", "-o", path])
    return path


def pngs(files, work, rounds):
    tensor, output = tensor_of(files, 1000, work / "batch.npy"), work / "out"
    commands = {"imgconv": [*IMGCONV, "to-image", tensor, "-o", f"{output}/"]}
    commands |= {name: [*PEERS, name, tensor, output] for name in ("png_opencv", "png_pillow")}
    race("to-image, 1,000 float32 256x256 to PNG", commands, output, rounds)
    sizes = []
    for name in ("imgconv", "png_pillow"):
        timed(commands[name])
        sizes.append(sum(file.stat().st_size for file in output.iterdir()))
        remove(output)
    print(f"  imgconv's files are {sizes[0] / sizes[1]:.2f} times the size of Pillow's")


def statistics(files, work, rounds):
    tensor = tensor_of(files, 1272, work / "gigabyte.npy")
    commands = {"imgconv": [*IMGCONV, "inspect", tensor], "numpy": [*PEERS, "numpy_statistics", tensor, ""]}
    race("inspect, a 1 GB .npy", commands, work / "out", rounds)


def start_up(files, work, rounds):
    output = work / "out.npy"
    commands = {
        "import click": [sys.executable, "-c", "import click"],
        "--help": [*IMGCONV, "--help"],
        "deconv-len": [*IMGCONV, "deconv-len", 4, "--kernel", 3],
    }
    race("Start-up", commands, output, 5 * rounds)
    commands = {
        "import numpy, PIL": [sys.executable, "-c", "import numpy, PIL.Image"],
        "one JPEG": [*IMGCONV, "to-npy", files[0], "--preset", "imagenet", "-o", output],
    }
    race("One image", commands, output, 5 * rounds)


CASES = {
    "small": lambda small, large, *rest: jpegs(small, 2000, "small", *rest),
    "large": lambda small, large, *rest: jpegs(large, 200, "large", *rest),
    "tiny": lambda small, large, *rest: tiny(small, *rest),
    "deep": lambda small, large, *rest: deep(large, 300, 1, *rest),
    "bands": lambda small, large, *rest: deep(large, 150, 4, *rest),
    "tables": lambda small, large, *rest: tables(small, *rest),
    "patches": lambda small, large, *rest: patches(small, *rest),
    "png": lambda small, large, *rest: pngs(small, *rest),
    "inspect": lambda small, large, *rest: statistics(small, *rest),
    "diff": lambda small, large, *rest: difference(small, *rest),
    "start": lambda small, large, *rest: start_up(small, *rest),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="any folder of JPEG photos")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="*", choices=CASES)
    options = parser.parse_args()
    compile_imgconv()
    for name in options.only or CASES:
        with tempfile.TemporaryDirectory() as work:
            CASES[name](*photos(options.photos), Path(work), options.rounds)


if __name__ == "__main__":
    main()
