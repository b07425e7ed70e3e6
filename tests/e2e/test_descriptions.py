"""Twelve descriptions from words to a verified kernel. The answers are scripted."""

import os

import pytest
from descriptions import NAMES, SMALL_SEARCH, Description
from scripted import Scripted, compile_reference

# nvcc is slow, so by default one stands for the rest.
FOR_NVIDIA = NAMES if os.environ.get("GAIA_TEST_ALL") else ["attention"]


@pytest.mark.parametrize("name", NAMES)
def test_a_description_gives_a_verified_kernel(user, name):
    description = Description(name)
    user.write("task.txt", description.text)
    model = Scripted(user, *description.answers, "No further idea.")
    log, report = compile_reference(user, "task.txt", env={**model.env, **SMALL_SEARCH})
    in_c = report["manifest"]["language"] == "c"
    assert report["status"] in ({"accepted"} if in_c else {"improved", "kept-original"})
    assert report["evidence"] == "simulated" and ("the C in one GPU thread" in log) == in_c
    assert "independent reference agrees" in report["manifest"]["checked"]
    assert report["reading_cost"]["requests"] == 3 and description.text in model.prompts[0]
    assert not any(each["status"] == "rejected" for each in report["candidates"])
    assert any(shape["held_back"] and shape["compared_in_full"] for shape in report["shapes"])
    assert not report["narrowed"]

    if name in FOR_NVIDIA:
        env = {**model.env, **SMALL_SEARCH, "GAIA_MODEL": "none", "GAIA_MAX_CANDIDATES": "1"}
        _, report = compile_reference(user, "out.manifest.md", gpu="H100", output="k.cu", env=env)
        assert (report["status"], report["speedup"]) == ("accepted", None)
        user.run("nvcc", "-arch=sm_90", "-cubin", "k.cu")
