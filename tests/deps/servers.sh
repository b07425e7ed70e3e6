#!/usr/bin/env bash
# Unpacks Debian's sshd and Slurm into DIR/servers, for the tests of GAIA_RUNNER. It installs no
# service: the tests start them on the loopback address.
set -euo pipefail
dir=$1/servers
[ -e "$dir/complete" ] && exit 0

echo "fetching sshd and Slurm into $dir"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
packages=(openssh-server openssh-client libnss-wrapper slurmctld slurmd slurm-client
    slurm-wlm-basic-plugins munge libmunge2)
if apt-cache show openssh-common &>/dev/null; then packages+=(openssh-common); fi
mapfile -t libraries < <(apt-get --simulate --no-install-recommends install "${packages[@]}" |
    awk '$1 == "Inst" && $2 ~ /^lib/ && $3 !~ /^\[/ { print $2 }')
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${packages[@]}" "${libraries[@]}"
mkdir -p "$dir"
for package in *.deb; do dpkg -x "$package" "$dir"; done
# Each daemon finds its role from its name.
for daemon in slurmctld slurmd slurmstepd; do
    [ -e "$dir/usr/sbin/$daemon" ] || ln -sf "$daemon-wlm" "$dir/usr/sbin/$daemon"
done
touch "$dir/complete"
