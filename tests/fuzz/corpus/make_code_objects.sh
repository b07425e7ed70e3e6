#!/bin/sh
# Makes the seeds of bundle_fuzz and metadata_fuzz again. Needs clang 19; run it in this folder.
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cat >"$work/seed.hip" <<'END'
#define DEVICE __attribute__((device))
DEVICE int table[4] = {1, 2, 3, 4};
DEVICE int *last = table + 3;
extern "C" __attribute__((global)) void store(int *out, short n) { out[n] = *last; }
END
compile() {
    clang++-19 -x hip -O2 --cuda-device-only -nogpuinc -nogpulib --offload-arch=gfx942 \
        -fuse-cuid=none -Xoffload-linker -zmax-page-size=256 "$work/seed.hip" "$@"
}
compile --no-gpu-bundle-output -o bundle_fuzz/bare
compile -o bundle_fuzz/plain
compile --offload-arch=gfx1100 --offload-compress -o bundle_fuzz/zstd
llvm-objcopy-19 --dump-section .note="$work/note" bundle_fuzz/bare "$work/unused"
tail -c +21 "$work/note" >metadata_fuzz/note
