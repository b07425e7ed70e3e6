#!/usr/bin/env bash
# Puts ROCm 7 in DIR/rocm7, laid out as AMD's is. DIR/rocm7/debian is a whole Debian system with
# that ROCm, in which tests run its real runtime.
set -euo pipefail
"$(dirname "$0")/../../packaging/fetch-rocm" "$1/rocm7" bash dash coreutils sed grep mawk make gcc \
    libcurl4t64 libdw1t64 libjansson4 libsqlite3-0
