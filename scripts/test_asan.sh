#!/usr/bin/env bash
# Runs the kernel's tests under AddressSanitizer and UBSan, on a copy of the package. Needs Linux and GCC.
set -euo pipefail
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp -r imgconv tests pyproject.toml "$work"
cd "$work"
rm -f imgconv/transform/_kernel*.so
gcc -shared -fPIC -g -O1 -Wall -Wextra -Werror -ffp-contract=off -DPy_LIMITED_API=0x030B0000 \
    -fsanitize=address,undefined -fno-sanitize-recover=all \
    -I "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    imgconv/transform/native/*.c -o imgconv/transform/_kernel.abi3.so

# Python's own allocator would hide overruns of small buffers, and Python never frees everything at exit.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc "$python" -m pytest -q -s tests/transform/test_kernel.py
