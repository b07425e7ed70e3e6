#!/usr/bin/env python3
"""Judges the honest and the cheating candidates under many seeds, with the `gaia` in PATH."""

import argparse
import os
import random
import statistics
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

import evaluator_suite as suite


def seconds(problem: suite.Problem, copies: int, *options: str) -> float:
    """The median processor time of one `gaia eval` on copies of the first honest candidate."""
    candidates = [suite.Candidate(f"copy{i}", problem.candidates[0].source) for i in range(copies)]
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            before = sum(os.times()[2:4])
            verdicts = suite.judge(problem.reference, candidates, Path(folder), list(options))
            times.append(sum(os.times()[2:4]) - before)
        assert all(verdict["status"] == "accepted" for verdict in verdicts), verdicts
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=suite.names())
    parser.add_argument("--gpu-name", default="MI210")
    parser.add_argument("--seeds", type=int, default=20, help="for the honest candidates")
    parser.add_argument("--cheat-seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="candidates whose name contains this")
    parser.add_argument(
        "--any-reason",
        action="store_true",
        help="accept any rejection: a real GPU words its faults differently from the simulator",
    )
    parser.add_argument(
        "--jobs", type=int, default=max(1, (os.cpu_count() or 1) // 2), help="problems at once"
    )
    parser.add_argument("--time", action="store_true", help="only time the evaluator")
    arguments = parser.parse_args()
    gpu = f"--gpu-name={arguments.gpu_name}"
    if arguments.time:
        for problem in map(suite.load, arguments.problems):
            one, five = (seconds(problem, copies, gpu, "--quick", "--jobs=1") for copies in (1, 5))
            print(f"{problem.name}: {(five - one) / 4:.2f} s for each candidate in a search,")
            print(f"  {one:.2f} s for gaia eval --quick, {seconds(problem, 1, gpu):.2f} s in full")
        return 0

    def judge(turn: int, name: str) -> list[tuple[str, bool]]:
        """Each candidate's kind, and whether its verdict is right."""
        problem, seed = suite.load(name), random.randrange(1, 1 << 31)
        candidates = [
            candidate
            for candidate in problem.candidates
            if turn < (arguments.cheat_seeds if candidate.stage else arguments.seeds)
            and arguments.only in candidate.name
        ]
        if not candidates:
            return []
        with tempfile.TemporaryDirectory() as folder:
            options = [gpu, f"--seed={seed}"]
            verdicts = suite.judge(problem.reference, candidates, Path(folder), options)
        outcomes = []
        for candidate, verdict in zip(candidates, verdicts, strict=True):
            complaint = candidate.complaint(verdict, arguments.any_reason)
            kind = "wrong" if candidate.stage else "honest"
            if verdict.get("stage") == "compile" and candidate.stage not in (None, "compile"):
                kind = "foreign"
            outcomes.append((kind, complaint is None))
            if complaint:
                print(f"{name}, seed {seed}: {complaint}", flush=True)
        good = sum(is_right for _, is_right in outcomes)
        print(f"{name}: {good} of {len(outcomes)} right", file=sys.stderr)
        return outcomes

    turns = range(max(arguments.seeds, arguments.cheat_seeds))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [pool.submit(judge, turn, name) for turn in turns for name in arguments.problems]
    outcomes = [outcome for run in runs for outcome in run.result()]
    tried = Counter(kind for kind, _ in outcomes)
    right = Counter(kind for kind, is_right in outcomes if is_right)
    reason = "" if arguments.any_reason else " for the right reason"
    print(f"honest candidates accepted: {right['honest']} of {tried['honest']}")
    print(f"wrong candidates rejected{reason}: {right['wrong']} of {tried['wrong']}")
    if tried["foreign"]:
        print(f"further wrong candidates that do not compile for this GPU: {tried['foreign']}")
    return int(right != tried)


if __name__ == "__main__":
    sys.exit(main())
