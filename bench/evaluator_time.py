#!/usr/bin/env python3
"""How long the `gaia` in PATH takes to judge a small candidate on the simulator, once it is warm."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

import evaluator_suite as suite

REPEATS = 3


def measure(problem: suite.Problem, copies: int, options: list[str]) -> tuple[float, float]:
    """The medians of the wall time and of the processor time of one `gaia eval`."""
    source = problem.candidates[0].source
    candidates = [suite.Candidate(f"copy{number}", source) for number in range(copies)]
    walls, processors = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            start, used = time.monotonic(), sum(os.times()[2:4])
            verdicts = suite.judge(
                problem.reference, candidates, Path(folder), ["--gpu-name=MI210", *options]
            )
            walls.append(time.monotonic() - start)
            processors.append(sum(os.times()[2:4]) - used)
        assert all(verdict["status"] == "accepted" for verdict in verdicts), verdicts
    return statistics.median(walls), statistics.median(processors)


def main() -> None:
    print("Seconds of wall time (and of processor time)\n")
    print(
        "| Kernel | Each candidate in a search | gaia eval --quick | gaia eval |\n|---|---|---|---|"
    )
    for problem in map(suite.load, ["axpy", "matmul"]):
        one, five = (measure(problem, copies, ["--quick", "--jobs=1"]) for copies in (1, 5))
        each = ((five[0] - one[0]) / 4, (five[1] - one[1]) / 4)
        cells = [f"{wall:.2f} ({used:.2f})" for wall, used in (each, one, measure(problem, 1, []))]
        print("|", " | ".join([problem.name, *cells]), "|")


if __name__ == "__main__":
    main()
