#!/usr/bin/env bash
# Runs the tests with each dependency at the lowest version that pyproject.toml allows.
# The first argument is a Python, and the rest go to pytest.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$1" -m venv "$work/venv"
"$1" - > "$work/lowest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
needs = project["dependencies"]
for extra, packages in project["optional-dependencies"].items():
    if extra not in ("all", "test", "lint", "peers"):
        needs += packages
print(*(need.replace(">=", "==", 1) for need in needs), sep="\n")
PYTHON
"$work/venv/bin/python" -m pip install -q -c "$work/lowest.txt" -e ".[test]"
"$work/venv/bin/python" -m pytest -q "${@:2}"
