#!/usr/bin/env bash
# Puts ROCm's device libraries for gfx942 and gfx1100, which Debian's lack, in DIR/rocm.
set -euo pipefail
prefix=$1/rocm
if [ ! -d "$prefix/lib/amdgcn/bitcode" ]; then
    echo "installing ROCm's device libraries in $prefix"
    micromamba create --quiet --yes --no-deps -p "$prefix" -c conda-forge rocm-device-libs=6.4.3
fi
# Debian's HIP headers build __syncthreads on __atomic_work_item_fence, which ROCm 6.4 dropped.
fence=$(dpkg -L rocm-device-libs | grep '/hip\.bc$')
cmp -s "$fence" "$prefix/lib/amdgcn/bitcode/hip.bc" ||
    cp --remove-destination "$fence" "$prefix/lib/amdgcn/bitcode/hip.bc"
