"""Compares random kernels with the code that Gaia makes from them, on data that Gaia never saw.

By default that code is the generator's first proposal, which no evaluator has judged, so that every
fault of the lifter shows. With --tune it is the winner of `gaia compile`. It uses the `gaia` and
`hipcc` in PATH, and exits with 1 if any kernel differs.
"""

import argparse
import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from kernels import Kernel, make
from values import HELPERS

HEAD = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n" + HELPERS
PROGRAM = """#include "compare.h"
#include <map>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <tuple>
{helpers}
static void *gaia_scratch(size_t bytes, hipStream_t)
{{
    void *memory = nullptr;
    (void)hipMalloc(&memory, bytes);
    return memory;
}}
{kernels}
int main(int, char **argv)
{{
    switch (atoi(argv[1])) {{{calls}
    }}
}}
"""
CALL = """
    case {number}:
        compare({{{launches}}},
            [](Data &d, Launch at) {{ {name}<<<{geometry}>>>(ARGUMENTS(d, at)); }},
            [](Data &d, Launch at) {{ return made_{name}::gaia_launch(ARGUMENTS(d, at), 0); }});"""
UNLIFTED, KEPT, SAME = "did not lift", "kept the original", "same"


def run(folder: Path, *words: object) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def last_line(result: subprocess.CompletedProcess[str]) -> str:
    return " ".join(result.stderr.strip().splitlines()[-1:]) or f"status {result.returncode}"


def generate(folder: Path, kernel: Kernel, tune: bool) -> tuple[str, str]:
    """The code made from a kernel; or else nothing, and why."""
    path = folder / f"{kernel.name}.hip"
    path.write_text(HEAD + kernel.source)
    if not tune:
        result = run(folder, "gaia", "ir", path, "--code=1")
        return result.stdout, UNLIFTED if "no body in the IR" in result.stderr else last_line(
            result
        )
    result = run(
        folder, "gaia", "compile", f"--reference={path}", "--gpu-name=MI210", "--model=none",
        "--output=tuned.hip", "--report=report.json", f"--cache-dir={folder}/cache",
    )  # fmt: skip
    if result.returncode:
        return "", last_line(result)
    kept = json.loads((folder / "report.json").read_text())["status"] == "kept-original"
    return "" if kept else (folder / "tuned.hip").read_text(), KEPT


def compare(folder: Path, made: list[tuple[Kernel, str]]) -> list[str]:
    """What one program that holds all the pairs says of each."""
    sources = [f"{k.source}namespace made_{k.name} {{\n{code}}}\n" for k, code in made]
    calls = [
        CALL.format(number=i, launches=", ".join(k.launches), name=k.name, geometry=k.geometry)
        for i, (k, _) in enumerate(made)
    ]
    text = PROGRAM.format(helpers=HELPERS, kernels="".join(sources), calls="".join(calls))
    (folder / "all.hip").write_text(text)
    built = run(
        folder, "hipcc", "-w", "-O3", "-Xarch_host", "-O0", "--offload-arch=gfx90a",
        f"-I{Path(__file__).resolve().parent}", "all.hip", "-o", "all",
    )  # fmt: skip
    if built.returncode and len(made) > 1:
        return [verdict for pair in made for verdict in compare(folder, [pair])]
    if built.returncode:
        return [next(line for line in built.stderr.splitlines() if "error" in line)]
    verdicts: list[str] = []
    while len(verdicts) < len(made):
        result = run(folder, "gaia", "run", "--check", "--", "./all", len(verdicts))
        verdicts += result.stdout.splitlines()
        if result.returncode and len(verdicts) < len(made):
            verdicts.append(last_line(result))
    return verdicts


def check(folder: Path, seeds: range, tune: bool) -> dict[str, str]:
    verdicts, made = {}, []
    for kernel in map(make, seeds):
        code, verdicts[kernel.name] = generate(folder, kernel, tune)
        made += [(kernel, code)] if code else []
    for (kernel, _), verdict in zip(made, compare(folder, made) if made else [], strict=True):
        verdicts[kernel.name] = verdict
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/random_kernels", description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many kernels")
    parser.add_argument("--tune", action="store_true", help="compare the winners of the search")
    parser.add_argument("--show", action="store_true", help="only print the kernels")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.show:
        print(HEAD + "".join(make(seed).source for seed in seeds), end="")
        return 0
    counts: collections.Counter[str] = collections.Counter()
    batch = 1 if options.tune else 20
    for start in range(0, len(seeds), batch):
        with tempfile.TemporaryDirectory() as folder:
            verdicts = check(Path(folder), seeds[start : start + batch], options.tune)
        for name, verdict in verdicts.items():
            is_fine = verdict in (SAME, UNLIFTED, KEPT)
            counts[verdict if is_fine else "differed"] += 1
            if not is_fine:
                print(f"{name}: {verdict}", flush=True)
    others = KEPT if options.tune else UNLIFTED
    print(", ".join(f"{counts[what]} {what}" for what in (SAME, others, "differed")))
    return 1 if counts["differed"] else 0


if __name__ == "__main__":
    sys.exit(main())
