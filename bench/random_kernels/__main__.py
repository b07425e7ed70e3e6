"""Compares kernels with the code that Gaia makes from them, on data that Gaia never saw.

The kernels are random, or with --planted those of bench/roofline with one rare behaviour added. By
default the code is the generator's first proposal, which no evaluator has judged, so that every
fault of the lifter shows. With --tune, gaia-cc builds the program, and the code is the winner behind
its guard. It uses the `gaia`, `gaia-cc` and `hipcc` in PATH, and exits with 1 if any kernel differs.
"""

import argparse
import collections
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import kernels
import planted
from program import HEAD, Kernel, program

HERE = Path(__file__).resolve().parent
UNCHANGED, SAME = "kept the original", "same"


def run(folder: Path, *words: object, **env: str) -> subprocess.CompletedProcess[str]:
    command, env = [str(word) for word in words], {**os.environ, **env}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def last_line(result: subprocess.CompletedProcess[str]) -> str:
    return " ".join(result.stderr.strip().splitlines()[-1:]) or f"status {result.returncode}"


def propose(folder: Path, kernel: Kernel) -> tuple[str, str]:
    """The first proposal for a kernel; or else nothing, and why."""
    (folder / "one.hip").write_text(HEAD + kernel.source)
    result = run(folder, "gaia", "ir", "one.hip", "--code=1")
    return result.stdout, UNCHANGED if "no body in the IR" in result.stderr else last_line(result)


def compare(folder: Path, pairs: list[tuple[Kernel, str]], compiler: str) -> list[str]:
    """What one program that holds all the pairs says of each."""
    (folder / "all.hip").write_text(program(pairs))
    built = run(
        folder, compiler, "-w", "-O3", "-Xarch_host", "-O0", "--offload-arch=gfx90a", f"-I{HERE}",
        "all.hip", "-o", "all", GAIA_MODEL="none", GAIA_GPU="MI210", GAIA_RECORD="off",
    )  # fmt: skip
    if built.returncode and len(pairs) > 1:
        return [verdict for pair in pairs for verdict in compare(folder, [pair], compiler)]
    if built.returncode:
        return [next(line for line in built.stderr.splitlines() if "error" in line)]
    verdicts = []
    for number, (kernel, code) in enumerate(pairs):
        if not code and not re.search(rf"\b{kernel.name} on .* faster \(", built.stderr):
            verdicts.append(UNCHANGED)
            continue
        untried = {"GAIA_TRACE": "1", "GAIA_TRIAL": "0"}
        result = run(folder, "gaia", "run", "--check", "--", "./all", number, **untried)
        verdict = last_line(result) if result.returncode else result.stdout.strip()
        was_used = code or re.search(rf"{kernel.name}: tuned", result.stderr)
        verdicts.append(UNCHANGED if verdict == SAME and not was_used else verdict)
    return verdicts


def check(folder: Path, batch: list[Kernel], tune: bool) -> dict[str, str]:
    verdicts, pairs = {}, []
    for kernel in batch:
        code, verdicts[kernel.name] = ("", "") if tune else propose(folder, kernel)
        pairs += [(kernel, code)] if code or tune else []
    found = compare(folder, pairs, "gaia-cc" if tune else "hipcc") if pairs else []
    return verdicts | {kernel.name: verdict for (kernel, _), verdict in zip(pairs, found)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/random_kernels", description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many kernels")
    parser.add_argument("--planted", action="store_true", help="start from bench/roofline")
    parser.add_argument("--tune", action="store_true", help="compare the winners of the search")
    parser.add_argument("--show", action="store_true", help="only print the kernels")
    options = parser.parse_args()
    make = planted.make if options.planted else kernels.make
    made = [make(seed) for seed in range(options.first, options.first + options.count)]
    if options.show:
        print(HEAD + "".join(kernel.source for kernel in made), end="")
        return 0
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GAIA_CACHE_DIR"] = f"{folder}/cache"
        for start in range(0, len(made), 20):
            for name, verdict in check(
                Path(folder), made[start : start + 20], options.tune
            ).items():
                counts[verdict if verdict in (SAME, UNCHANGED) else "differed"] += 1
                if verdict not in (SAME, UNCHANGED):
                    print(f"{name}: {verdict}", flush=True)
    print(", ".join(f"{counts[what]} {what}" for what in (SAME, UNCHANGED, "differed")))
    return 1 if counts["differed"] else 0


if __name__ == "__main__":
    sys.exit(main())
