"""Times imgconv beside its peers: whole processes, interleaved, on the same cores."""

import argparse
import filecmp
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import IMGCONV, compile_imgconv, copies, photos, remove, timed, tiny_pngs

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]


def race(title, commands, output, rounds):
    """`commands` maps a name to a command. The first is the one that the others are measured against."""
    timings = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            remove(output)
            timings[name].append(timed(command))
    ours = median(timing.seconds for timing in next(iter(timings.values())))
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
        sys.exit("imgconv's output differs from the Pillow peer's.")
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="any folder of JPEG photos")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=("small", "large", "tiny", "png", "inspect", "start"))
    options = parser.parse_args()
    compile_imgconv()
    small, large = photos(options.photos)
    races = {
        "small": lambda *rest: jpegs(small, 2000, "small", *rest),
        "large": lambda *rest: jpegs(large, 200, "large", *rest),
        "tiny": lambda *rest: tiny(small, *rest),
        "png": lambda *rest: pngs(small, *rest),
        "inspect": lambda *rest: statistics(small, *rest),
        "start": lambda *rest: start_up(small, *rest),
    }
    for name in options.only or races:
        with tempfile.TemporaryDirectory() as work:
            races[name](Path(work), options.rounds)


if __name__ == "__main__":
    main()
