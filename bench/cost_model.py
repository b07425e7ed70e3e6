#!/usr/bin/env python3
"""Compares the cost model with published timings: bench/cost_model.py [--build DIR] [TABLE...].

Exits with 1 unless at least 90% of the pairs that are over 1.25x apart on hardware are ranked
rightly, and all of those over 2x apart.
"""

import argparse
import itertools
import math
import resource
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

PUBLISHED = Path(__file__).resolve().parent / "published"
MARGINS = (1.1, 1.25, 1.5, 2.0)


@dataclass
class Case:
    name: str
    published: float
    simulated: float

    @property
    def error(self) -> float:
        """The factor by which the model is off, in either direction."""
        return math.exp(abs(math.log(self.simulated / self.published)))


def compile_table(name: str, target: str, build: Path) -> Path:
    source, program = PUBLISHED / f"{name}.hip", build / "bench" / f"published_{name}_{target}"
    newest = max(path.stat().st_mtime for path in (source, PUBLISHED / "harness.h"))
    if not program.exists() or program.stat().st_mtime < newest:
        cache = (build / "CMakeCache.txt").read_text().splitlines()
        deps = next(line for line in cache if line.startswith("GAIA_TEST_DEPS:")).partition("=")[2]
        command = ["clang++-19", "-x", "hip", "-O3", f"--offload-arch={target}", "--rocm-path=/usr"]
        command += [f"--hip-device-lib-path={deps}/rocm/lib/amdgcn/bitcode", "-lamdhip64"]
        # The figures in the docs are for Debian 12's clang 19.
        if not Path(deps, "rocm").exists():
            command = [f"{deps}/rocm7/bin/hipcc", f"--offload-arch={target}"]
        subprocess.run([*command, str(source), "-o", str(program)], check=True)
    return program


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_table(name: str, table: dict[str, Any], build: Path) -> list[Case]:
    program = compile_table(table.get("program", name), table["target"], build)
    command = [str(build / "bin/gaia"), "run", "--sample", "--gpu-name", table["gpu"], "--"]
    before = processor_seconds()
    output = subprocess.check_output([*command, str(program)], text=True)
    spent = processor_seconds() - before
    times = dict(line.split("\t") for line in output.splitlines())
    cases = [
        Case(case, table["work"] / figure if "work" in table else figure, float(times[case]))
        for case, figure in table["figures"].items()
    ]
    if table.get("relative"):
        scale = statistics.geometric_mean(case.published / case.simulated for case in cases)
        cases = [Case(case.name, case.published, case.simulated * scale) for case in cases]

    print(f"\n{name} on {table['gpu']}, {spent / len(cases):.2f} s of processor time a case")
    print(f"  {'':20}{'published us':>14}{'simulated us':>14}{'ratio':>7}")
    for case in cases:
        ratio = case.simulated / case.published
        print(f"  {case.name:20}{case.published:14.1f}{case.simulated:14.1f}{ratio:7.2f}")
    print(f"  {describe_errors(cases)}")
    return cases


def describe_errors(cases: list[Case]) -> str:
    errors = [case.error for case in cases]
    return f"error: median {statistics.median(errors):.2f}x, worst {max(errors):.2f}x"


def report_ranking(pairs: list[tuple[Case, Case]]) -> bool:
    """Each pair is the slower on hardware, then the faster."""
    met = True
    for gap, needed in ((1.25, 0.9), (2.0, 1.0)):
        apart = [(slow, fast) for slow, fast in pairs if slow.published > gap * fast.published]
        wrong = [(slow, fast) for slow, fast in apart if slow.simulated <= fast.simulated]
        print(f"pairs over {gap}x apart: {len(apart) - len(wrong)} of {len(apart)} ranked rightly")
        for slow, fast in wrong:
            print(f"  '{slow.name}' should be slower than '{fast.name}'")
        met = met and len(apart) - len(wrong) >= needed * len(apart)
    for margin in MARGINS:
        right = sum(slow.simulated >= margin * fast.simulated for slow, fast in pairs)
        false = sum(fast.simulated >= margin * slow.simulated for slow, fast in pairs)
        print(f"simulated gains of {margin}x or more: {right + false}, {false} no gain on hardware")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=PUBLISHED.parents[1] / "build")
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    tables = tomllib.loads((PUBLISHED / "tables.toml").read_text())
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no table {', '.join(sorted(unknown))}; there are {', '.join(tables)}")

    everything: list[Case] = []
    pairs: list[tuple[Case, Case]] = []
    for name in arguments.tables or tables:
        cases = run_table(name, tables[name], arguments.build)
        everything += cases
        if tables[name]["ranked"]:
            pairs += itertools.combinations(sorted(cases, key=lambda case: -case.published), 2)
    print(f"\nall {len(everything)} cases, {describe_errors(everything)}")
    return 0 if report_ranking(pairs) else 1


if __name__ == "__main__":
    sys.exit(main())
