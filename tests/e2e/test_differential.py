"""The same source on the host and on the simulator, for each target, optimised and not."""

import re

import pytest
from conftest import DATA

SOURCE = DATA / "differential/main.hip"
FLAGS = ["-std=c++17", "-w", "-ffp-contract=off", "-fno-strict-aliasing", "-O0"]
MATRIX_FAMILY = {
    "gfx908": "mfma",
    "gfx90a": "mfma",
    "gfx942": "mfma",
    "gfx1030": None,
    "gfx1100": "wmma",
}


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("target", MATRIX_FAMILY)
def test_every_family_agrees_with_the_host(user, target, level):
    user.hipcc(*FLAGS, "-Xarch_device", level, SOURCE, "-o", "differential", target=target)
    for seed, options in enumerate([["--check"], [], []]):
        output = user.gaia("run", *options, "--", "./differential", seed).stdout
        counts = re.findall(r"^(\w+): (\d+) of \2 agree$", output, re.MULTILINE)
        assert len(counts) == len(output.splitlines()) > 0
        idle = {family for family, count in counts if count == "0"}
        assert idle == {"mfma", "wmma"} - {MATRIX_FAMILY[target]}
