#!/usr/bin/env python3
"""Measures the model's loop on each reference in a folder, with the `gaia` in PATH.

GAIA_MODEL names the model. With --replay, the answers of an earlier run are given again in order,
whatever the prompts now say, which tests the evaluator and not the feedback. With --plant,
the first answer is an earlier run's admitted one with a seeded fault put into it, and the model gives
the rest, which tests the feedback. A run resumes.
"""

import argparse
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from evaluator_mutants import FAULTS, mutants

SUFFIXES = {".hip", ".cpp", ".cu", ".py", ".gir"}
# Gives the files of a folder one by one, and then fails, which ends the model's part.
REPLAY = 'cat >/dev/null; set -- {}/*; cat "$1" && rm "$1"'
# Passes the first prompt to one command, and two that ask for a repair to another. Any other fails.
FIRST = """prompt=$(cat); echo >>{0}; asked=$(wc -l <{0})
case $asked:${{prompt##*# Your task}} in
1:*) printf '%s\\n' "$prompt" | {{ {1}; }} ;;
[23]:*"was rejected"* | [23]:*"did not compile"*) printf '%s\\n' "$prompt" | {{ {2}; }} ;;
*) exit 1 ;;
esac"""

Report = dict[str, Any]


@dataclass
class Counts:
    answers: int = 0
    admitted: int = 0
    refused: int = 0
    right_refused: int = 0  # refused, yet accepted under most other seeds
    unsteady: int = 0  # the seeds did not all agree
    wrong_first: int = 0
    mended: int = 0  # of those, followed by an admitted answer within two rounds
    rounds: int = 0
    tokens: int = 0


def gaia(*argv: object, report: Path, env: dict[str, str]) -> Report:
    """Runs a command in a cache of its own, unless an earlier run has left its report."""
    if not report.exists():
        with tempfile.TemporaryDirectory() as cache:
            command = ["gaia", *map(str, argv), f"--report={report}", f"--cache-dir={cache}"]
            status = subprocess.run(command, env=os.environ | env, stdout=sys.stderr, check=False)
        if not report.exists():
            sys.exit(f"gaia {argv[0]} exited with {status.returncode}, and wrote no report")
    result: Report = json.loads(report.read_text())
    return result


def answers_of(report: Report) -> list[Report]:
    return [
        each for each in report["candidates"] if each["generator"] == "model" and each["source"]
    ]


def is_admitted(report: Report, answer: Report) -> bool:
    """Whether it was, or else a variant of its knobs. One that was wrong elsewhere does not count."""
    variants = [c for c in report["candidates"] if c["parent"] == answer["id"] and not c["source"]]
    return "wrong_elsewhere" not in answer and any(c.get("admitted") for c in [answer, *variants])


def is_refused(report: Report, answer: Report) -> bool:
    fell = answer["status"] in ("rejected", "failed") or "wrong_elsewhere" in answer
    return fell and not is_admitted(report, answer)


def count(report: Report, opinions: list[list[bool]]) -> Counts:
    """`opinions` has, for each answer, whether each further seed accepted it."""
    answers = answers_of(report)
    model = report.get("model") or {}
    counts = Counts(len(answers), rounds=report.get("search", {}).get("rounds", 0))
    counts.tokens = sum(model.get("tokens", {}).values())
    for answer, accepted in zip(answers, opinions, strict=True):
        counts.admitted += is_admitted(report, answer)
        counts.refused += is_refused(report, answer)
        counts.right_refused += is_refused(report, answer) and 2 * sum(accepted) > len(accepted)
        own = {True} if answer.get("admitted") else set()
        own = {False} if answer["status"] == "rejected" or "wrong_elsewhere" in answer else own
        counts.unsteady += len(own | set(accepted)) > 1
    if answers and is_refused(report, answers[0]):
        soon = [each for each in answers[1:] if each["round"] <= answers[0]["round"] + 2]
        counts.wrong_first, counts.mended = 1, int(any(is_admitted(report, each) for each in soon))
    return counts


def replay_command(answers: list[Report], folder: Path) -> str:
    folder.mkdir()
    for number, answer in enumerate(answers):
        text = f"Strategy: {answer['strategy']}\n\n`````hip\n{answer['source']}\n`````\n"
        (folder / f"{number:04}").write_text(text)
    return REPLAY.format(shlex.quote(str(folder)))


def plant(earlier: Report, common: list[str], folder: Path) -> Report:
    """The last admitted answer with one fault, which compiles and is then rejected."""
    admitted = [each for each in answers_of(earlier) if is_admitted(earlier, each)]
    if not admitted:
        sys.exit(f"{folder.name} has no admitted answer to plant a fault in")
    source, rng = admitted[-1]["source"], random.Random(folder.name)
    left = {kind: sorted(set(mutants(source + "\n", kind, source.index("{")))) for kind in FAULTS}
    for number in range(sum(map(len, left.values()))):
        kind = rng.choice([kind for kind in left if left[kind]])
        line, text = left[kind].pop(rng.randrange(len(left[kind])))
        path = folder / f"mutant-{number}.hip"
        path.write_text(text)
        argv = ["eval", *common, f"--candidate={path}", "--seed=1"]
        (verdict,) = gaia(*argv, report=path.with_suffix(".json"), env={})["candidates"]
        if verdict["status"] == "rejected" and verdict["stage"] != "compile":
            return admitted[-1] | {"source": text, "fault": f"{kind}, line {line.split(':')[0]}"}
    sys.exit(f"no mutant of the answer to {folder.name} is rejected")


def measure(task: Path, arguments: argparse.Namespace) -> tuple[Counts, list[Report], str]:
    """The counts, the reports without and with the model, and where the answers came from."""
    folder = arguments.output / task.name
    folder.mkdir(parents=True, exist_ok=True)
    common = [f"--reference={task}", f"--gpu-name={arguments.gpu_name}"]
    tune = ["compile", *common, f"--output={folder / 'kernel.hip'}"]
    alone = gaia(*tune, report=folder / "generators.json", env={"GAIA_MODEL": "none"})
    name = (
        "replay.json" if arguments.replay else "planted.json" if arguments.plant else "model.json"
    )
    origin, given = "", []
    if arguments.replay or arguments.plant:
        path = (arguments.replay or arguments.plant) / task.name / "model.json"
        earlier = json.loads(path.read_text())
        given = [plant(earlier, common, folder)] if arguments.plant else answers_of(earlier)
        origin = (
            f"a planted fault ({given[0]['fault']}), then a model"
            if arguments.plant
            else "a replay"
        )
    with tempfile.TemporaryDirectory() as script:
        command = replay_command(given, Path(script, "answers"))
        if not arguments.replay:
            model = os.environ["GAIA_MODEL"].removeprefix("command:")
            command = FIRST.format(
                shlex.quote(f"{script}/asked"), command if given else model, model
            )
        env = {"GAIA_MODEL": f"command:{command}", "GAIA_MODEL_PARALLEL": "1"}
        report = gaia(*tune, report=folder / name, env=env if origin or arguments.first else {})

    candidates = []
    for answer in answers_of(report):
        path = folder / f"{Path(name).stem}-{answer['id']}.hip"
        path.write_text(answer["source"])
        candidates.append(f"--candidate={path}")
    opinions: list[list[bool]] = [[] for _ in candidates]
    for seed in range(1, arguments.seeds if candidates else 0):
        path = folder / f"{Path(name).stem}-seed-{seed}.json"
        judged = gaia("eval", *common, *candidates, f"--seed={seed}", report=path, env={})
        for accepted, verdict in zip(opinions, judged["candidates"], strict=True):
            accepted.append(verdict["status"] == "accepted")
    origin = origin or (report.get("model") or {}).get("name", "no model")
    return count(report, opinions), [alone, report], origin


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="a folder of references with their contracts")
    parser.add_argument("--output", type=Path, required=True, help="a folder for the reports")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--replay", type=Path, help="the --output of an earlier run")
    earlier.add_argument("--plant", type=Path, help="the same; it implies --first")
    parser.add_argument("--gpu-name", default="MI210")
    parser.add_argument("--seeds", type=int, default=5, help="the search's, and further ones")
    parser.add_argument(
        "--first", action="store_true", help="ask only until an answer is admitted, or three times"
    )
    arguments = parser.parse_args()
    tasks = sorted(path for path in arguments.tasks.glob("*") if path.suffix in SUFFIXES)
    if not tasks:
        parser.error(f"{arguments.tasks} holds no references")
    if not arguments.replay and os.environ.get("GAIA_MODEL", "none") == "none":
        parser.error("set GAIA_MODEL, or give --replay")
    is_command = os.environ.get("GAIA_MODEL", "").startswith("command:")
    if (arguments.first or arguments.plant) and not is_command:
        parser.error(
            "--first and --plant need a command: model; GAIA_MAX_DOLLARS limits the others"
        )

    names = [field.name.replace("_", " ") for field in fields(Counts)]
    print("| task | answers from |", " | ".join(names), "| generators | with answers | evidence |")
    print("|---" * (len(names) + 5) + "|")
    rows, gains = [], []
    for task in tasks:
        counts, reports, origin = measure(task, arguments)
        before, after = (each["speedup"] for each in reports)
        rows.append(astuple(counts))
        gains += [after / before] if before and after else []
        speedups = [f"{each:.2f}x" if each else "none" for each in (before, after)]
        cells = [task.name, origin, *rows[-1], *speedups, reports[1]["evidence"]]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("| all | |", " | ".join(str(sum(each)) for each in zip(*rows, strict=True)), "| | | |")
    if gains:
        mean = statistics.geometric_mean(gains)
        print(
            f"\nOver the generators alone: {mean:.2f}x, the geometric mean of {len(gains)} tasks."
        )
    if arguments.replay:
        print("These answers were replayed. No model ran, so 'mended' and 'tokens' measure none.")
    if arguments.plant:
        print("Each first answer had a planted fault, which was no mistake of the model's.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
