#!/usr/bin/env python3
"""Puts one fault at a time into the kernels of bench/roofline, and counts how many `gaia eval` finds.

A mutant that is accepted counts as missed, unless equivalent_mutants.txt says why it behaves as the
original does. Each kernel is also judged unchanged, and must be accepted. A kernel with a .py file
beside it, as in bench/pytorch, is judged against that.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

import evaluator_suite as suite

HERE = Path(__file__).resolve().parent
NAME = r"[A-Za-z_][\w.]*"
OPERAND = rf"(?:{NAME}(?:\[[^][]*\])*|\d[\d.]*(?:e-?\d+)?f?)(?![\w.([])"
# Each is a pattern in a kernel's body, and what replaces it.
FAULTS = {
    "off by one": [
        (r" < ", " <= "),
        (r" <= ", " < "),
        (r" > ", " >= "),
        (r" >= ", " > "),
        (r"(for \(\w+ \w+ = [^;]+);", r"\1 + 1;"),
        (r"(for \([^;]+; \w+ < [^;]+);", r"\1 - 1;"),
        (r"([\w)])\]", r"\1 + 1]"),
    ],
    "dropped barrier": [(r"__syncthreads\(\);", ";")],
    "dropped term": [
        (rf" [-+] {OPERAND}(?! [*/])", ""),
        (rf" [*/] {OPERAND}", ""),
        (r" \+= ", " = "),
    ],
    "swapped operand": [
        (rf"(?<![\w.])({OPERAND}) ([-/%]) ({OPERAND})", r"\3 \2 \1"),
        (rf"(?<![\w.])({NAME}) \* ({NAME}) \+ ({NAME})(?![\w.([])", r"\3 * \2 + \1"),
        (r"(Idx|Dim)\.x", r"\1.y"),
        (r"(Idx|Dim)\.y", r"\1.x"),
    ],
    "lowered precision": [
        (r"(?<!__ )\bfloat (\w+ =)", r"_Float16 \1"),
        (r"(\] \+?= |\+= )([^;{]*[*/][^;{]*);", r"\1(float)(_Float16)(\2);"),
    ],
}


def clause(mark: str, name: str, default: str) -> str:
    found = re.search(rf"\b{name}\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)", mark)
    return found[1] if found else default


def launcher(source: str) -> str:
    """A gaia_launch that starts the kernel as its mark says."""
    kernel = re.search(r"__global__ void (\w+)\(([^)]*)\)", source)
    assert kernel
    mark = " ".join(re.findall(r"// gaia: (.*)", source))
    names = ", ".join(re.findall(r"(\w+)\s*(?:,|$)", kernel[2]))
    grid, block = clause(mark, "grid", "1").replace("any", "64"), clause(mark, "block", "1")
    lets = "".join(f"long {name}, " for name in re.findall(r"\blet\((\w+)=", mark))
    return f"""hipError_t gaia_launch({kernel[2]}, {lets}hipStream_t stream)
{{
    {kernel[1]}<<<dim3({grid}), dim3({block}), {clause(mark, "shared", "0")}, stream>>>({names});
    return hipGetLastError();
}}
"""


def mutants(source: str, kind: str, body: int) -> Iterator[tuple[str, str]]:
    """Each mutant of the text from `body` on, after the line in which it differs."""
    for pattern, replacement in FAULTS[kind]:
        for match in re.compile(pattern).finditer(source, body):
            text = source[: match.start()] + match.expand(replacement) + source[match.end() :]
            start = text.rindex("\n", 0, match.start()) + 1
            line = text[start : text.index("\n", start)].strip()
            if "__shared__" not in line and not line.startswith("//"):
                yield f"{text.count(chr(10), 0, start) + 1}: {line}", text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", type=Path)
    parser.add_argument("--each", type=int, default=4, help="mutants of each kind in each kernel")
    parser.add_argument("--gpu-name", default="MI210")
    arguments = parser.parse_args()
    excused = (HERE / "equivalent_mutants.txt").read_text().splitlines()

    counts: Counter[tuple[str, str]] = Counter()
    for path in arguments.kernels or sorted((HERE / "roofline").glob("*.hip")):
        source = path.read_text()
        cases = [("unchanged", "", source)]
        body = source.index("\n{\n", source.index("__global__"))
        for kind in FAULTS:
            every = sorted(set(mutants(source, kind, body)))
            random.Random(path.stem).shuffle(every)
            cases += [(kind, *mutant) for mutant in every[: arguments.each]]
        candidates = [
            suite.Candidate(f"mutant{number}", text + launcher(source))
            for number, (_, _, text) in enumerate(cases)
        ]
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--gpu-name={arguments.gpu_name}"]
            module = path.with_suffix(".py")
            reference = module if module.exists() else path
            verdicts = suite.judge(
                reference.read_text(), candidates, Path(folder), options, suffix=reference.suffix
            )
        print(f"{path.stem}: {len(cases) - 1} mutants judged", file=sys.stderr)
        for (kind, line, _), verdict in zip(cases, verdicts, strict=True):
            label = f"{path.stem}:{line}"
            if verdict["status"] == "rejected":
                outcome = "invalid" if verdict["stage"] == "compile" else "rejected"
            else:
                outcome = "equivalent" if label in excused else verdict["status"]
            counts[kind, outcome] += 1
            if (outcome == "accepted") != (kind == "unchanged") or outcome == "failed":
                print(f"{outcome} ({kind}) {label} {verdict.get('reason', '')}", flush=True)

    print("| Fault | Caught | Missed | Equivalent | Did not compile |\n|---|---|---|---|---|")
    for kind in FAULTS:
        missed = counts[kind, "accepted"] + counts[kind, "failed"]
        row = [
            kind,
            counts[kind, "rejected"],
            missed,
            counts[kind, "equivalent"],
            counts[kind, "invalid"],
        ]
        print("|", " | ".join(map(str, row)), "|")
    caught = sum(counts[kind, "rejected"] for kind in FAULTS)
    changed = caught + sum(counts[kind, "accepted"] + counts[kind, "failed"] for kind in FAULTS)
    controls = sum(count for (kind, _), count in counts.items() if kind == "unchanged")
    print(f"caught {caught} of {changed} mutants that change behaviour ({caught / changed:.1%})")
    print(f"accepted {counts['unchanged', 'accepted']} of {controls} unchanged kernels")
    return int(caught < 0.99 * changed or counts["unchanged", "accepted"] < controls)


if __name__ == "__main__":
    sys.exit(main())
