#!/usr/bin/env bash
# Puts ROCm's device libraries for gfx942 and gfx1100, which Debian 12's lack, in DIR/rocm.
set -euo pipefail
dpkg -s rocm-device-libs clang-19 &>/dev/null || exit 0
prefix=$1/rocm
if [ ! -d "$prefix/lib/amdgcn/bitcode" ]; then
    echo "installing ROCm's device libraries in $prefix"
    "$(dirname "$0")/conda" "$1" rocm --no-deps rocm-device-libs=6.4.3
fi
# Debian's HIP headers build __syncthreads on __atomic_work_item_fence, which ROCm 6.4 dropped.
fence=$(dpkg -L rocm-device-libs | grep '/hip\.bc$')
cmp -s "$fence" "$prefix/lib/amdgcn/bitcode/hip.bc" ||
    cp --remove-destination "$fence" "$prefix/lib/amdgcn/bitcode/hip.bc"
