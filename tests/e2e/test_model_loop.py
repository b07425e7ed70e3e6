"""bench/model_loop.py counts what became of scripted answers."""

import sys
from pathlib import Path

from scripted import GOOD, REFERENCE, Scripted, fenced

BENCH = Path(__file__).resolve().parents[2] / "bench/model_loop.py"


def measure(user, model, *options):
    argv = [sys.executable, "-B", BENCH, "tasks", "--output=out", *options]
    lines = user.run(*argv, env=model.env).stdout.splitlines()
    return dict(zip(lines[0].split(" | "), lines[2].split(" | "), strict=True))


def test_a_wrong_or_a_planted_first_answer_is_followed_until_one_is_admitted(user):
    user.write("tasks/affine.hip", REFERENCE)
    model = Scripted(user, fenced(GOOD.replace("+ 1;\n}", "+ 7;\n}")), fenced(GOOD))
    row = measure(user, model, "--first", "--seeds=2")
    counts = [row[name] for name in ("admitted", "refused", "right refused", "unsteady", "mended")]
    assert counts == ["1", "1", "0", "0", "1"] and len(model.prompts) == 2

    model = Scripted(user, fenced(GOOD), name="mender")
    row = measure(user, model, "--plant=out", "--seeds=1")
    assert (row["wrong first"], row["mended"]) == ("1", "1") and "planted" in row["answers from"]
    (prompt,) = model.prompts
    assert "Candidate 1 was rejected" in prompt and GOOD not in prompt
