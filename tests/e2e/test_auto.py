"""GAIA_KERNELS=auto, on a program whose slow kernel lies in a static library."""

import re

import pytest
from builds import ARCH, HELPER, KERNEL, MAIN, QUICK, agent_runs, trace

LIGHT = "__global__ void light(float *x) { *x += 0; }\n"
PROTOTYPE = "__global__ void affine(const float *x, float *y, int rows, int columns);\n"
MAKEFILE = f"""\
%.o: %.hip ; gaia-cc {ARCH} -fPIC -c $<
app: main.o libslow.a ; gaia-cc {ARCH} main.o -L. -lslow -o $@
libslow.a: slow.o ; ar rcs $@ $<
libshared.so: slow.o ; gaia-cc {ARCH} -shared $< -o $@
shared_app: main.o libshared.so ; hipcc {ARCH} main.o -L. -lshared -Wl,-rpath,. -o $@
"""


@pytest.fixture(scope="module")
def built(module_user):
    user = module_user
    user.env.update(QUICK, GAIA_KERNELS="auto", GAIA_RUN="512 512", GAIA_MAX_CANDIDATES="1")
    launch = "affine<<<grid, block>>>(x, y, rows, columns);"
    main = MAIN.replace(launch, f"for (int i = 0; i < 8; i++) {launch} light<<<1, 1>>>(x);")
    user.write("helper.h", HELPER)
    user.write("slow.hip", f'#include "helper.h"\n{KERNEL}')
    user.write("main.hip", f'#include "helper.h"\n{PROTOTYPE}{LIGHT}{main}')
    user.write("Makefile", MAKEFILE)
    return user, user.run("make").stderr


def test_the_kernels_that_take_the_time_are_tuned(built):
    user, said = built
    assert re.search(r"^gaia: +9\d\.\d%  affine: [\d.]+x \(simulated\)$", said, re.M), said
    assert re.search(r"^gaia: +\d\.\d%  1 more, left alone$", said, re.M)
    before, after = re.search(r"took (\S+) ms \(simulated\), .* about (\S+) ms", said).groups()
    assert float(after) < float(before) / 1.4
    assert trace(user, "./app", 512, 512) == ["affine: tuned"] * 8


def test_a_later_link_neither_runs_nor_searches(built):
    user, _ = built
    (user.dir / "app").unlink()
    said = user.run("make", env={"GAIA_MODE": "require"}).stderr
    assert "running" not in said and "affine: " in said
    assert agent_runs(user) == 1
    assert trace(user, "./app", 512, 512)[0] == "affine: tuned"


def test_a_shared_library_follows_the_recorded_contracts(built):
    user, _ = built
    assert "is a library, so 'auto' chooses nothing" in user.run("make", "shared_app").stderr
    user.gaia("record", "--kernel", "affine", "--", "./shared_app", 512, 512)
    (user.dir / "libshared.so").unlink()
    user.run("make", "libshared.so")
    assert trace(user, "./shared_app", 512, 512)[0] == "affine: tuned"
