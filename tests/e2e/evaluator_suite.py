"""The honest and the cheating candidates in data/evaluator, and how to have them judged.

Each file there is one problem, in sections that start with one of these lines:

    //// reference
    //// common                                 text that comes before each candidate
    //// honest NAME
    //// reject NAME | STAGE | PATTERN          the reason must match the pattern
"""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "data/evaluator"
INCLUDE = "#include <hip/hip_runtime.h>\n"


@dataclass
class Candidate:
    name: str
    source: str
    stage: str | None = None
    pattern: str = ""

    def complaint(self, verdict: dict[str, str], any_reason: bool = False) -> str | None:
        """What is wrong with the evaluator's verdict on it, if anything is."""
        if self.stage is None:
            right = verdict["status"] == "accepted"
        else:
            explained = verdict.get("stage") == self.stage and re.search(
                self.pattern, verdict["reason"]
            )
            right = verdict["status"] == "rejected" and bool(explained or any_reason)
        account = " ".join(verdict.get(key, "") for key in ("status", "stage", "reason"))
        return None if right else f"{self.name}: {account}"


@dataclass
class Problem:
    name: str
    reference: str
    candidates: list[Candidate]


def load(name: str) -> Problem:
    parts = re.split(r"^//// (.*)\n", (FOLDER / f"{name}.hip").read_text(), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    problem = Problem(name, INCLUDE + sections.pop("reference"), [])
    common = INCLUDE + sections.pop("common")
    for heading, text in sections.items():
        title, *expected = heading.split(" | ", 2)
        problem.candidates.append(Candidate(title.split()[1], common + text, *expected))
    return problem


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.hip"))


def judge(
    reference: str,
    candidates: list[Candidate],
    folder: Path,
    options: list[str],
    env: dict[str, str] | None = None,
    suffix: str = ".hip",
) -> list[dict[str, str]]:
    """Each candidate's verdict, from one run of `gaia eval`."""
    (folder / f"reference{suffix}").write_text(reference)
    command = ["gaia", "eval", f"--reference=reference{suffix}", "--report=report.json", *options]
    for candidate in candidates:
        (folder / f"{candidate.name}.hip").write_text(candidate.source)
        command.append(f"--candidate={candidate.name}.hip")
    result = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    if result.returncode not in (0, 1, 3):
        raise RuntimeError(f"gaia eval exited with {result.returncode}: {result.stderr}")
    verdicts: list[dict[str, str]] = json.loads((folder / "report.json").read_text())["candidates"]
    return verdicts
