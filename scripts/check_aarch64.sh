#!/usr/bin/env bash
# Cross-compile the core for 64-bit Arm, and run the engine's tests on it under qemu.
#
# Run as root on Debian 12, after `make install` and
#   apt-get install g++-aarch64-linux-gnu qemu-user mmdebstrap
# Arguments go to pytest, in place of tests/engine.
set -euo pipefail
cd "$(dirname "$0")/.."
pip=(.venv/bin/python -m pip --quiet)
work=$PWD/build/aarch64
root=$work/root
packages=$work/packages

if [ ! -d "$packages" ]; then
  rm -rf "$root"
  mkdir -p "$work"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu \
    --include=python3,libpython3-dev,libstdc++6,libgomp1 bookworm "$root"
  "${pip[@]}" install --target "$packages" --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    charset-normalizer "epiworldpy>=0.17,<0.18" filelock hypothesis joblib lazy-loader numpy \
    pandas pyarrow pytest rich scipy threadpoolctl
fi

"${pip[@]}" install . --target "$packages" --no-deps --upgrade \
  -C build-dir="$work/core" \
  -C cmake.define.CMAKE_SYSTEM_NAME=Linux \
  -C cmake.define.CMAKE_SYSTEM_PROCESSOR=aarch64 \
  -C cmake.define.CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -C cmake.define.CMAKE_STRIP=aarch64-linux-gnu-strip \
  -C cmake.define.CMAKE_CXX_FLAGS="-idirafter $root/usr/include" \
  -C cmake.define.Python_INCLUDE_DIR="$root/usr/include/python3.11"
# The module is named after the interpreter that built it.
mv "$packages"/abm_sandwich/_core.*.so "$packages/abm_sandwich/_core.so"

export PYTHONPATH=$packages
qemu-aarch64 -L "$root" "$root/usr/bin/python3" -P -m pytest "${@:-tests/engine}"
