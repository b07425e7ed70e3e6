#!/usr/bin/env python3
"""Times what the guard adds to a launch once its trial is over, on ROCm 7's runtime.

The trial runs on the tests' model of a GPU. In the timed runs the runtime answers the guard's
questions, but a launch itself does nothing. Exits with 1 if the goal is missed.
"""

import importlib
import statistics
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ARCH = "--offload-arch=gfx942"
GOAL_NANOSECONDS = 150
WITHOUT_GPU = {
    "GAIA_RUNTIME": "/usr/local/lib/gaia/sim/libamdhip64.so.7",
    "GAIA_MAX_CANDIDATES": 1,
    "GAIA_CHECK_BUDGET": "0.2s",
}


def main() -> int:
    sys.path.insert(0, str(ROOT / "tests/e2e"))
    with tempfile.TemporaryDirectory() as folder:
        user = importlib.import_module("rocm_machine").RocmUser(Path(folder))
        user.write("app.hip", (ROOT / "bench/launches.hip").read_text())
        user.write("idle.c", "int hipLaunchKernel(void) { return 0; }\n")
        user.run("hipcc", "-x", "c", "-shared", "-fPIC", "-O2", "idle.c", "-o", "idle.so")
        user.run("hipcc", ARCH, "app.hip", "-o", "plain")
        user.run("gaia-cc", ARCH, "app.hip", "-o", "guarded", env=WITHOUT_GPU)
        trace = {"GAIA_TRACE": 1}
        assert "trial of twice" in user.run("./guarded", env=trace).stderr
        assert "2 tuned, 0 original" in user.run("./guarded", env=trace).stderr
        runs = [
            [
                float(user.run("env", "LD_PRELOAD=./idle.so", name, 1_000_000).stdout)
                for name in ("./plain", "./guarded")
            ]
            for _ in range(5)
        ]
    plain, guarded = (statistics.median(column) for column in zip(*runs))
    print(
        f"the guard adds {guarded - plain:.0f} ns to {plain:.0f} ns (goal: {GOAL_NANOSECONDS} ns)"
    )
    return 0 if guarded - plain <= GOAL_NANOSECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
