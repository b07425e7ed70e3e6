"""The same source on the host and on the simulator, for each target, optimised and not."""

import re

import pytest
from conftest import DATA, DEVICE_LIBS, clang_folder

SOURCE = DATA / "differential/main.hip"
FLAGS = ["-std=c++17", "-w", "-ffp-contract=off", "-fno-strict-aliasing", "-O0"]
# The families that only some targets have.
SPECIAL = {
    "gfx908": {"mfma"},
    "gfx90a": {"mfma"},
    "gfx942": {"mfma"},
    "gfx950": {"mfma", "small_float", "transposed"},
    "gfx1030": set(),
    "gfx1100": {"wmma"},
    "gfx1151": {"wmma"},
    "gfx1201": {"wmma", "small_float", "transposed"},
}
DEBIANS = ["gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100"]
BUILDS = [
    *((target, level, False) for target in DEBIANS for level in ("-O0", "-O3")),
    *((target, "-O3", True) for target in ("gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201")),
    ("gfx1201", "-O0", True),
]


def hide_newer_llvm(user):
    """An environment in which no libLLVM after version 19 can be opened."""
    for version in range(20, 31):
        for name in ("libLLVM.so.{}.1", "libLLVM-{}.so.1", "libLLVM-{}.so"):
            user.write("hidden/" + name.format(version), "")
    return {"LD_LIBRARY_PATH": user.dir / "hidden", "LD_DEBUG": "libs"}


@pytest.mark.parametrize(("target", "level", "rocm7"), BUILDS)
def test_every_family_agrees_with_the_host(user, target, level, rocm7):
    rocm7 |= target == "gfx1030" and "llvm-21" in clang_folder().parts  # which crashes on it
    user.hipcc(*FLAGS, "-Xarch_device", level, SOURCE, "-o", "app", target=target, rocm7=rocm7)
    older = hide_newer_llvm(user) if target != "gfx950" and DEVICE_LIBS.exists() else {}
    for seed, (options, env) in enumerate([(["--check"], {}), ([], {}), ([], older)]):
        result = user.gaia("run", *options, "--", "./app", seed, env=env)
        assert not env or re.search(r"calling init: \S*libLLVM\S*19", result.stderr)
        counts = re.findall(r"^(\w+): (\d+) of \2 agree$", result.stdout, re.MULTILINE)
        assert len(counts) == len(result.stdout.splitlines()) > 0
        idle = {family for family, count in counts if count == "0"}
        assert idle == set().union(*SPECIAL.values()) - SPECIAL[target]
