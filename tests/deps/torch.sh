#!/usr/bin/env bash
# Puts a CPU build of PyTorch in DIR/torch, for the tests of the PyTorch front end.
# It comes from conda-forge, because the wheel brings gigabytes of CUDA libraries with it.
set -euo pipefail
[ -e "$1/torch/installed" ] && exit 0

echo "fetching PyTorch into $1/torch"
"$(dirname "$0")/conda" "$1" torch python=3.12 'pytorch>=2.6=cpu_generic*' numpy
touch "$1/torch/installed"
