"""The rarer ways to launch a kernel, and outputs whose ties may fall either way."""

import re
import shutil

import pytest
from builds import ARCH, QUICK, trace
from conftest import DATA

CONTRACT = """\
[label]
rows=1..512 columns=1..512 x[rows*columns] y[rows*columns] first[rows*columns] second[rows*columns]
grid((rows+63)/64, columns) block(64) at(rows=512, columns=512)
ties(first, x[first], columns) ties(second, y, columns)
"""


@pytest.fixture(scope="module")
def built(module_user):
    user = module_user
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_BUDGET="1h", GAIA_KERNELS="label")
    user.write("gaia.contracts", CONTRACT)
    shutil.copy(DATA / "trial/ways.hip", user.dir)
    user.run("gaia-cc", ARCH, "ways.hip", "-rdynamic", "-o", "ways")
    user.run("cc", "-shared", "-fPIC", DATA / "trial/stand_in.c", "-o", "stand_in.so")
    return user


def test_each_way_reaches_the_tuned_code(built):
    assert trace(built, "./ways", "distinct", "extended", "node") == ["label: tuned"] * 2
    assert trace(built, "./ways", "distinct", "cooperative") == ["label: tuned"]


def test_a_node_waits_for_the_trial_of_a_plain_launch(built):
    paths = trace(built, "./ways", "distinct", "node", "plain", "node", env={"GAIA_TRIAL": 1})
    assert paths == ["label: original (its trial is not over)", "label: tuned", "label: tuned"]


def test_each_way_is_recorded(built):
    said = built.gaia(
        "record", "--kernel", "nothing", "--", "./ways", "equal", "extended", "node", status=None
    )
    assert re.search(r" 2 +1  label$", said.stdout, re.M)


@pytest.mark.parametrize(
    ("stand_in", "keys", "difference"),
    [
        ("reverse_first", "equal", None),
        ("reverse_second", "equal", None),
        ("reverse_first", "distinct", "first[0]"),
        ("reverse_second", "distinct", "second[0]"),
    ],
)
def test_a_comparison_allows_only_what_a_tie_does(built, stand_in, keys, difference):
    shim = ["env", "LD_PRELOAD=./stand_in.so", f"STAND_IN={stand_in}", "GAIA_VERIFY=1"]
    said = built.gaia("run", "--", *shim, "./ways", keys, "plain").stderr
    assert f"1 of 1 launches compared, {int(bool(difference))} differed" in said
    assert not difference or f"DIFFERS: {difference}" in said
