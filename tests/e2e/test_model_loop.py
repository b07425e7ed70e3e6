"""bench/model_loop.py counts what became of scripted answers."""

import sys
from pathlib import Path

from scripted import GOOD, REFERENCE, Scripted, fenced

BENCH = Path(__file__).resolve().parents[2] / "bench/model_loop.py"


def test_a_wrong_first_answer_is_followed_until_one_is_admitted(user):
    user.write("tasks/affine.hip", REFERENCE)
    model = Scripted(user, fenced(GOOD.replace("+ 1;\n}", "+ 7;\n}")), fenced(GOOD))
    argv = [sys.executable, BENCH, "tasks", "--output=out", "--first", "--seeds=2"]
    lines = user.run(*argv, env=model.env).stdout.splitlines()
    row = dict(zip(lines[0].split(" | "), lines[2].split(" | "), strict=True))
    counts = [row[name] for name in ("admitted", "refused", "right refused", "unsteady", "mended")]
    assert counts == ["1", "1", "0", "0", "1"] and len(model.prompts) == 2
