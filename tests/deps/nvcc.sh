#!/usr/bin/env bash
# Puts nvcc in DIR/cuda, on a machine that has none.
set -euo pipefail
command -v nvcc >/dev/null && exit 0
[ -e "$1/cuda/installed" ] && exit 0

echo "fetching nvcc into $1/cuda"
"$(dirname "$0")/conda" "$1" cuda 'cuda-nvcc-impl>=12.4' cuda-cudart-dev
touch "$1/cuda/installed"
