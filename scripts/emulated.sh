# What test_windows.sh and test_arm.sh share. Each sets `home`, the folder that keeps its Python between runs.

need() {
    for program; do
        command -v "$program" > /dev/null || { echo "$program is missing: see docs/platforms.md." >&2; exit 1; }
    done
}

# install_python CONDA_PLATFORM
install_python() {
    [ -d "$home/python/conda-meta" ] && return
    need micromamba
    micromamba create -y -q -p "$home/python" --platform "$1" -c conda-forge python=3.12
}

# install_wheels TARGET_TRIPLE SITE_PACKAGES. pip would pick the dependencies of this machine, not the target's.
install_wheels() {
    cmp -s pyproject.toml "$home/pyproject.toml" && return
    "${PYTHON:-python3}" -m venv "$home/uv"
    "$home/uv/bin/python" -m pip install -q uv
    "$home/uv/bin/uv" pip install -q --python "$home/uv" --python-platform "$1" --python-version 3.12 \
        --only-binary :all: --target "$2" -r pyproject.toml --extra test
    cp pyproject.toml "$home"
}

# build_kernel COMPILER OUTPUT FLAGS...
build_kernel() {
    "$1" -shared -fPIC -O3 -ffp-contract=off -Wall -Wextra -Werror -DPy_LIMITED_API=0x030B0000 \
        imgconv/transform/native/*.c -o "$2" "${@:3}"
}

# Compiling each module anew is most of an emulated start-up.
unset PYTHONDONTWRITEBYTECODE
