#!/usr/bin/env bash
# Puts nvcc in DIR/cuda, on a machine that has none.
set -euo pipefail
command -v nvcc >/dev/null && exit 0
[ -e "$1/cuda/installed" ] && exit 0

echo "fetching nvcc into $1/cuda"
"$(dirname "$0")/conda" "$1" cuda 'cuda-nvcc-impl>=12.4' cuda-cudart-dev
# nvcc looks for the host's compiler beside itself first, and refuses one newer than it knows.
for tool in gcc g++; do
    if [ -x "/usr/bin/$tool-14" ]; then ln -sf "/usr/bin/$tool-14" "$1/cuda/bin/$tool"; fi
done
touch "$1/cuda/installed"
