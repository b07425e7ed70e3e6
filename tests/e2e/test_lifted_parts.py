"""A kernel that lifts only for a part of its contract, and has an assert, in a built program."""

import pytest
from builds import ARCH, QUICK

UNTRIED = {"GAIA_TRIAL": "0", "GAIA_TRACE": "1"}
PROGRAM = """#include <assert.h>
#include <hip/hip_runtime.h>
#include <stdio.h>

// gaia: optimize cols=1..64 stride=1..64 pick[40]=0..7 by[8*64] a[40*64]
// gaia: grid(1) block(1) at(cols=50, stride=64)
__global__ void scale(const int *pick, const float *by, float *a, int cols, int stride)
{
    for (int i = 0; i < 40; i++) {
        assert(pick[i] < 8 && "a \\"row\\" %s");
        for (int j = 0; j < cols; j++)
            a[i * stride + j] *= by[pick[i] * 64 + j];
    }
}

int main(int, char **argv)
{
    int *pick;
    float *by, *a;
    hipMallocManaged(&pick, 256), hipMallocManaged(&by, 10240), hipMallocManaged(&a, 10240);
    for (int i = 0; i < 2560; i++)
        pick[i % 40] = i * 5 % 8, by[i] = i % 3 + 1, a[i] = i % 7;
    pick[5] = atoi(argv[2]);
    scale<<<1, 1>>>(pick, by, a, 50, atoi(argv[1]));
    if (hipDeviceSynchronize() != hipSuccess)
        return 1;
    double sum = 0;
    for (int i = 0; i < 2560; i++)
        sum += a[i] * (i % 11);
    printf("%.0f\\n", sum);
}
"""


@pytest.fixture(scope="module")
def built(module_user):
    module_user.env.update({**QUICK, "GAIA_MAX_CANDIDATES": "1"})
    module_user.write("app.hip", PROGRAM)
    log = module_user.run("gaia-cc", ARCH, "-w", "app.hip", "-o", "app").stderr
    assert "the verified contract is narrowed to cols <= stride" in log
    assert "(2 launches)" in log
    return module_user


@pytest.mark.parametrize(("stride", "what"), [(64, "tuned"), (20, "original")])
def test_tuned_code_serves_only_the_part_that_lifts(built, stride, what):
    result = built.gaia("run", "--", "./app", stride, 3, env=UNTRIED)
    assert f"gaia: scale: {what}" in result.stderr
    plain = built.gaia("run", "--", "./app", stride, 3, env={"GAIA_DISABLE": "1"})
    assert result.stdout == plain.stdout


def test_the_assert_fires_before_the_read_that_it_guards(built):
    result = built.gaia("run", "--", "./app", 64, 1 << 24, env=UNTRIED, status=None)
    assert result.returncode != 0 and not result.stdout
    assert "gaia: scale: tuned" in result.stderr
    assert "app.hip:10: void scale(" in result.stderr
    assert r"""pick[i] < 8 && "a \"row\" %s"' failed""" in result.stderr
