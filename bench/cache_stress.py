#!/usr/bin/env python3
"""Runs 64 real builds at once on one cache, then kills 200 at random moments.

The test suite does the same to the cache alone; with compilers it takes about ten minutes.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SOURCE = (ROOT / "tests/e2e/data/team/twice.hip").read_text()
KERNELS = 4


def gaia(*argv: str) -> Any:
    return json.loads(subprocess.check_output(["gaia", *argv, "--json"]))


def start(folder: Path, factor: int) -> "subprocess.Popen[bytes]":
    folder.mkdir()
    (folder / "k.hip").write_text(SOURCE.replace("= 2 * x", f"= {factor} * x"))
    argv = ["gaia-cc", "--offload-arch=gfx90a", "-c", "k.hip"]
    with (folder / "log").open("w") as log:
        return subprocess.Popen(argv, cwd=folder, stderr=log, start_new_session=True)


def is_tuned(folder: Path) -> bool:
    return b"gaia-entry:" in (folder / "k.o").read_bytes()


def crowd(work: Path, count: int) -> bool:
    builds = [start(work / f"crowd{i}", 2 + i % KERNELS) for i in range(count)]
    statuses = [build.wait() for build in builds]
    tuned = sum(status == 0 and is_tuned(work / f"crowd{i}") for i, status in enumerate(statuses))
    runs = gaia("stats")["agent_runs"]
    print(f"{count} builds of {KERNELS} kernels: {tuned} tuned objects, {runs} agent runs")
    return tuned == count and runs == KERNELS


def kills(work: Path, count: int) -> bool:
    rng, factor, started = random.Random(1), 10, time.monotonic()
    start(work / "timed", 9).wait()
    seconds = time.monotonic() - started
    committed: set[str] = set()
    killed = lost = attempt = 0
    while killed < count:
        attempt += 1
        build = start(work / f"kill{attempt}", factor)
        try:
            build.wait(rng.uniform(0, seconds))
            factor += 1
        except subprocess.TimeoutExpired:
            os.killpg(build.pid, signal.SIGKILL)
            build.wait()
            killed += 1
        present = {entry["id"] for entry in gaia("cache", "list")}
        lost += len(committed - present)
        committed = present
    finished = start(work / "last", factor).wait() == 0 and is_tuned(work / "last")
    waited = "waiting for another" in (work / "last/log").read_text()
    print(f"{killed} kills: {len(committed)} entries, {lost} lost; a lock was left: {waited}")
    sound = subprocess.run(["gaia", "cache", "verify"], check=False).returncode == 0
    return finished and sound and not lost and not waited


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--builds", type=int, default=64)
    parser.add_argument("--kills", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.environ["PATH"] = f"{args.build.resolve() / 'bin'}:{os.environ['PATH']}"
        os.environ.update(GAIA_CACHE_DIR=f"{work}/cache", XDG_CONFIG_HOME=work, TMPDIR=work)
        os.environ.update(GAIA_MAX_CANDIDATES="1", GAIA_CHECK_BUDGET="0.1s", GAIA_BUDGET="1h")
        results = [crowd(Path(work), args.builds), kills(Path(work), args.kills)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
