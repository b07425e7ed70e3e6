#!/usr/bin/env bash
# Puts SeaweedFS, an S3 server, from conda-forge into DIR/seaweedfs, for the tests of S3 remotes.
set -euo pipefail
dir=$1/seaweedfs
[ -x "$dir/bin/weed" ] && exit 0

echo "fetching SeaweedFS into $dir"
"$(dirname "$0")/conda" "$1" seaweedfs seaweedfs=4.18
