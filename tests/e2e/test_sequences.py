"""Launches that follow each other are fused, and nothing between two launches can tell."""

import json
import re
import shutil

import pytest
from builds import ARCH, QUICK, trace
from conftest import DATA

LAYER = "residual+rms_norm+activate"
# Far more than the GPU's cache holds.
ROWS, COLUMNS, UNKNOWNS = 8192, 1024, 4_000_000
CONTRACTS = f"""\
[residual]
n=1..16777216 x[n] skip[n] sum[n] grid((n+255)/256) block(256) at(n={ROWS * COLUMNS})
[rms_norm]
rows=1..8192 columns=1..2048 in[rows*columns] out[rows*columns] grid(rows) block(256)
at(rows={ROWS}, columns={COLUMNS})
[activate]
n=1..16777216 in[n] out[n] grid((n+255)/256) block(256) at(n={ROWS * COLUMNS})
"""


def memory_bytes(user, kernel):
    """What the winner moves at the first shape that is timed."""
    user.gaia("cache", "export", "entries.json")
    raise NotImplementedError


@pytest.fixture(scope="module")
def built(module_user):
    user = module_user
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_BUDGET="1h")
    user.write("gaia.contracts", CONTRACTS)
    shutil.copy(DATA / "sequences/layer.hip", user.dir)
    said = user.run("gaia-cc", ARCH, "layer.hip", "-o", "layer").stderr
    return user, said


def test_a_marked_function_is_one_launch(built):
    user, said = built
    assert re.search(rf"{re.escape(LAYER)} on MI210: [\d.]+x faster .*\(1 launch\)", said), said
    paths = trace(user, "./layer", 64, 1024, "plain", "captured", env={"GAIA_TRIAL": 1})
    assert paths == [f"{LAYER}: tuned"] * 2


@pytest.mark.parametrize(
    ("argv", "env", "why"),
    [
        ([4, 100, "in-place"], {}, "activate_out overlaps residual_x"),
        ([4, 2049, "plain"], {}, "outside columns=1..2048"),
        ([4, 100, "plain"], {"HIP_LAUNCH_BLOCKING": 1}, "each launch must end before it returns"),
        ([4, 100, "plain"], {"GAIA_DISABLE": 1}, "GAIA_DISABLE is set"),
    ],
)
def test_what_was_held_runs_where_the_fused_code_may_not(built, argv, env, why):
    user, _ = built
    assert trace(user, "./layer", *argv, env=env) == [f"{LAYER}: original ({why})"]


@pytest.mark.parametrize(
    ("way", "why"),
    [
        ("read", "the host reads or writes through a pointer"),
        ("copy", "the host calls hipMemcpy"),
        ("event", "the host calls hipEventRecord"),
        ("stream", "that may be on another stream"),
    ],
)
def test_whatever_lies_between_two_launches_sees_the_first(built, way, why):
    user, said = built
    assert f"residual is not fused with the next launch: {why}" in said
    result = user.gaia("run", "--", "./layer", 4, 100, way, env={"GAIA_TRACE": 1})
    assert (result.stdout, result.stderr) == ("saw -5\n", "")
