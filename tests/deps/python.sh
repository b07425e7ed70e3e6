#!/usr/bin/env bash
# Puts pytest, ruff and mypy in DIR/venv.
set -euo pipefail
venv=$1/venv
if [ ! -x "$venv/bin/mypy" ]; then
    echo "installing pytest, ruff and mypy in $venv"
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
fi
