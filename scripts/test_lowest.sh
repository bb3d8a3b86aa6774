#!/usr/bin/env bash
# Runs the tests with each dependency at the lowest version that pyproject.toml allows.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$1" -m venv "$work/venv"
"$1" - > "$work/lowest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
print(*(line.replace(">=", "==") for line in project["dependencies"] + extras["heic"] + extras["dask"]), sep="\n")
PYTHON
"$work/venv/bin/python" -m pip install -q -c "$work/lowest.txt" -e ".[test]"
"$work/venv/bin/python" -m pytest -q
