#!/usr/bin/env bash
# Puts the oldest CMake that Gaia supports in DIR/cmake-3.21, and a recent one in DIR/cmake-4.
set -euo pipefail
"$(dirname "$0")/python.sh" "$1"
for release in 3.21:3.21.4 4:4.1.2; do
    folder=$1/cmake-${release%:*}
    [ -x "$folder/cmake/data/bin/cmake" ] && continue
    echo "fetching CMake ${release#*:} into $folder"
    "$1/venv/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$folder" "cmake==${release#*:}"
done
