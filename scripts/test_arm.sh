#!/usr/bin/env bash
# Runs the tests on 64-bit ARM Linux's Python under QEMU, with a cross-compiled kernel. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$(realpath -m "${EMULATED:-.venv-emulated}/arm")
source scripts/emulated.sh
need qemu-aarch64 aarch64-linux-gnu-gcc

install_python linux-aarch64
install_wheels aarch64-manylinux_2_34 "$home/python/lib/python3.12/site-packages"
# Python prefers this name to the machine's own _kernel.abi3.so.
build_kernel aarch64-linux-gnu-gcc imgconv/transform/_kernel.cpython-312-aarch64-linux-gnu.so \
    -I "$home/python/include/python3.12"

# Python takes this script for its own executable, so the processes that it starts are emulated too.
bin=$home/python/bin
cat > "$bin/emulated" <<SCRIPT
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$bin/emulated" "$bin/python3.12" "\$@"
SCRIPT
cat > "$bin/imgconv" <<SCRIPT
#!/bin/sh
exec "$bin/emulated" -m imgconv "\$@"
SCRIPT
chmod +x "$bin/emulated" "$bin/imgconv"
ln -sf emulated "$bin/python"

export PYTHONPATH=$PWD PYTHONPYCACHEPREFIX=$home/bytecode
"$bin/imgconv" --version | grep "native kernel"
"$bin/emulated" -m pytest -p no:cacheprovider -o faulthandler_timeout=900 "$@"
