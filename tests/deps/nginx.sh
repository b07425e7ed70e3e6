#!/usr/bin/env bash
# Unpacks Debian's nginx into DIR/nginx, for the tests of HTTP remotes. It installs no service.
set -euo pipefail
dir=$1/nginx
[ -x "$dir/usr/sbin/nginx" ] && exit 0

echo "fetching nginx into $dir"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
apt-get -qq -o APT::Sandbox::User="$(id -un)" download nginx
mkdir -p "$dir"
dpkg -x nginx_*.deb "$dir"
