#!/usr/bin/env bash
# gpu_suites.sh [GPU [OPTION...]]: runs the honest and the cheating candidates on a real GPU, with
# the gaia in PATH, and records the result in gpu-suites.txt. By default the GPU is the first that
# nvidia-smi lists. The options go to evaluator_suites.py.
set -euo pipefail

if [ $# -gt 0 ]; then
    gpu=$1
    shift
elif ! gpu=$(nvidia-smi --id=0 --query-gpu=name --format=csv,noheader 2>/dev/null); then
    echo "found no NVIDIA GPU; name the GPU, as in: $0 MI300X" >&2
    exit 2
fi
{
    echo "$gpu, $(gaia --version), $(date -u +%F)"
    GAIA_EVIDENCE=measured "$(dirname "$0")/evaluator_suites.py" --gpu-name "$gpu" --any-reason \
        --seeds 3 --cheat-seeds 1 "$@"
} 2>&1 | tee gpu-suites.txt
