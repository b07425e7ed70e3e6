#!/usr/bin/env bash
# Puts HIP 6.3's runtime in DIR/hip6. Its lower layer has no hook for a model GPU, so that is left
# out, and ROCm 7's serves.
set -euo pipefail
[ -e "$1/hip6/installed" ] && exit 0

echo "fetching HIP 6.3's runtime into $1/hip6"
"$(dirname "$0")/conda" "$1" hip6 hip-runtime-amd=6.3.3
rm "$1"/hip6/lib/libhsa-runtime64.so*
touch "$1/hip6/installed"
