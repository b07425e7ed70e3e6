"""PyTorch, the IR's interpreter and generated code agree: on each operation, and on random graphs."""

import runpy

from conftest import DATA, DEPS, ROOT

PYTHON = DEPS / "torch/bin/python"


def conform(user, *cases):
    script = DATA / "pytorch/conformance.py"
    return user.run(PYTHON, "-B", script, ROOT / "agent/torch/assets", *cases).stdout


def test_the_interpreter_agrees_on_every_operation(user):
    count = len((DATA / "pytorch/operations.txt").read_text().splitlines()) - 1
    assert conform(user, "operations") == f"{count} cases\n"


def test_all_three_agree_on_random_graphs(user):
    assert conform(user, 1, 6) == "6 cases\n"
    source = runpy.run_path(str(DATA / "pytorch/graphs.py"))["source"]
    user.write("graph.py", source(6))
    user.write("k.hip", user.gaia("ir", "case.gir", "--code=1").stdout)
    words = ["--reference=graph.py", "--candidate=k.hip", "--gpu-name=MI210", "--quick"]
    assert (
        "accepted" in user.gaia("eval", *words, env={"GAIA_PYTHON": PYTHON, "GAIA_SEED": 1}).stdout
    )
