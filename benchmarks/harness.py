"""Timing whole processes."""

import compileall
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

IMGCONV = [str(Path(sys.executable).with_name("imgconv"))]

# A child's peak counts what its parent held when it forked, so a small process starts each command.
_STARTER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident size of the largest process."""


def compile_imgconv():
    """An installed package has its bytecode, as the peers' libraries do. An editable one may not yet."""
    compileall.compile_dir(importlib.util.find_spec("imgconv").submodule_search_locations[0], quiet=1)


def timed(command, codes=(0,)):
    """Stops the benchmark unless the command exits with one of `codes`."""
    done = subprocess.run([sys.executable, "-S", "-c", _STARTER, *map(str, command)], capture_output=True, text=True)
    seconds, peak, code = done.stdout.split()[-3:]
    if int(code) not in codes:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Timing(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def remove(path):
    """Outside the timing, so that nobody pays for freeing or flushing another's output."""
    for old in path.parent.glob(path.name + "*"):
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    os.sync()
    # A virtual machine gives idle memory back to its host, and whoever touches it next pays seconds for that.
    len(b"\1" * 1_500_000_000)
