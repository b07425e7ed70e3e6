#!/usr/bin/env python3
"""Measures the simulator's own speed: bench/simulator_speed.py [--target T] [WORKLOAD...].

Exits with 1 unless naive and tiled SGEMM run at 50 million wave-instructions a second on one core,
and at 15 million with --check; a 4096^3 SGEMM is timed in 10 s; and memory stays within twice the
program's buffers plus 200 MB.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent / "simulator/workloads.hip"
GOALS = {"sgemm-naive", "sgemm-tiled-16", "sgemm-tiled-32"}
PLAIN_GOAL, CHECKED_GOAL = 50, 15
MEGABYTE = 10**6


@dataclass
class Run:
    processor_seconds: float
    wall_seconds: float
    buffer_bytes: int
    report: str


@dataclass
class Simulator:
    gaia: Path
    program: Path
    repeats: int

    def start(self, *arguments: str, option: str = "", jobs: int = 1) -> tuple[str, str]:
        command = [str(self.gaia), "run", *option.split(), "--", str(self.program), *arguments]
        environment = {**os.environ, "GAIA_JOBS": str(jobs)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout, done.stderr

    def once(self, *arguments: str, option: str = "", jobs: int = 1) -> Run:
        output, report = self.start(*arguments, option=option, jobs=jobs)
        processor, wall, size = output.split()
        return Run(float(processor), float(wall), int(size), report)

    def best(self, workload: str, option: str = "") -> float:
        return min(
            self.once(workload, option=option).processor_seconds for _ in range(self.repeats)
        )


def compile_workloads(target: str, build: Path) -> Path:
    program = build / "bench" / f"workloads_{target}"
    if program.exists() and program.stat().st_mtime > SOURCE.stat().st_mtime:
        return program
    command = ["hipcc"]
    if target not in ("gfx908", "gfx90a", "gfx1030"):
        cache = (build / "CMakeCache.txt").read_text().splitlines()
        deps = next(line for line in cache if line.startswith("GAIA_TEST_DEPS:")).partition("=")[2]
        command = [f"{deps}/rocm7/bin/hipcc"]
    program.parent.mkdir(exist_ok=True)
    subprocess.run([*command, f"--offload-arch={target}", SOURCE, "-o", program], check=True)
    return program


def report_rates(simulator: Simulator, workload: str) -> bool:
    profiled = simulator.once(workload, option="--profile")
    millions = int(re.findall(r"(\d+) instructions", profiled.report)[0]) / 1e6
    plain = millions / simulator.best(workload)
    checked = millions / simulator.best(workload, "--check")
    cores = len(os.sched_getaffinity(0))
    parallel = millions / simulator.once(workload, jobs=cores).wall_seconds
    met = workload not in GOALS or (plain >= PLAIN_GOAL and checked >= CHECKED_GOAL)
    rates = (plain, checked, millions / profiled.processor_seconds, parallel)
    print(f"{workload:20}", *(f"{rate:10.1f}" for rate in rates), "" if met else " below the goal")
    return met


def report_start(simulator: Simulator) -> None:
    times = []
    for _ in range(10):
        start = time.perf_counter()
        simulator.once("sgemm-naive", "16")
        times.append(time.perf_counter() - start)
    print(f"a program with one tiny launch, start to end: {min(times) * 1e3:.0f} ms")


def report_large_timing(simulator: Simulator, workload: str) -> bool:
    seconds = simulator.once(workload, "4096", option="--sample").processor_seconds
    print(f"timing {workload} of 4096^3 with --sample: {seconds:.1f} s")
    return seconds < 10


def report_memory(simulator: Simulator) -> bool:
    """The peak is that of all children so far, so no larger run may come before this one."""
    buffers = simulator.once("triad", "4096", option="--check").buffer_bytes
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(f"peak memory with {buffers // MEGABYTE} MB of buffers: {peak // MEGABYTE} MB")
    return peak <= 2 * buffers + 200 * MEGABYTE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE.parents[2] / "build")
    parser.add_argument("--target", default="gfx90a")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("workloads", nargs="*")
    arguments = parser.parse_args()
    program = compile_workloads(arguments.target, arguments.build)
    simulator = Simulator(arguments.build / "bin/gaia", program, arguments.repeats)
    known = simulator.start()[0].split()
    if unknown := set(arguments.workloads) - set(known):
        parser.error(f"no workload {', '.join(sorted(unknown))}; there are {', '.join(known)}")

    print(f"million wave-instructions a second, {arguments.target}")
    print(
        " " * 20, *(f"{title:>10}" for title in ("one core", "--check", "--profile", "all cores"))
    )
    met = [report_rates(simulator, workload) for workload in arguments.workloads or known]
    if not arguments.workloads:
        report_start(simulator)
        met += [report_large_timing(simulator, name) for name in ("sgemm-naive", "sgemm-tiled-32")]
        met.append(report_memory(simulator))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
