#!/bin/sh
# Installs a CPU build of PyTorch into DIR/torch, for the tests of the PyTorch front end.
# Needs micromamba, mamba or conda: the wheel on PyPI brings gigabytes of CUDA libraries with it.
set -eu
prefix="$1/torch"
[ -e "$prefix/installed" ] && exit 0
for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
        rm -rf "$prefix"
        "$tool" create -q -y -p "$prefix" --override-channels -c conda-forge \
            python=3.12 'pytorch>=2.6=cpu_generic*' numpy
        touch "$prefix/installed"
        exit 0
    fi
done
echo "torch.sh: install micromamba, which fetches PyTorch from conda-forge" >&2
exit 1
