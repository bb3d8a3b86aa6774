"""Runs the examples of a page. As a script, it pastes what they print into every page, or those that are named."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md"))]


def shell(command, folder):
    """What a command prints, stdout and stderr together, with this Python's imgconv on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "NO_COLOR": "1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, **options).stdout


def refreshed(page, folder, with_torch=False):
    """The page with each `$ command` followed by its real output. Python blocks run too, in their turn."""
    shutil.copytree(ROOT / "sample_data", Path(folder, "sample_data"), dirs_exist_ok=True)

    def run(found):
        language, block = found.groups()
        if language == "console":
            commands = [line for line in block.splitlines() if line.startswith("$ ")]
            block = "".join(f"{line}\n{shell(line[2:], folder)}" for line in commands)
        elif with_torch or "import torch" not in block:
            subprocess.run([sys.executable, "-c", block], cwd=folder, check=True)
        return f"```{language}\n{block}```"

    return re.sub(r"^```(console|python)\n(.*?)^```$", run, page, flags=re.MULTILINE | re.DOTALL)


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        with tempfile.TemporaryDirectory() as scratch:
            (ROOT / name).write_text(refreshed((ROOT / name).read_text("utf-8"), scratch), "utf-8")
