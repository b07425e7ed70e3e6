"""A winner runs only in the region of its contract where it is no slower."""

import re

import pytest
from builds import ARCH, trace
from hardware import REFERENCE, FakeGpu, candidate
from scripted import Scripted, compile_reference, fenced

SWEPT = {"GAIA_MAX_CANDIDATES": 1, "GAIA_CHECK_BUDGET": "1s"}
SIZE = "struct Size { char tag; int n; };\n"
ORIGINAL = f"""#include <hip/hip_runtime.h>
{SIZE}
// gaia: optimize size.tag=0 size.n=1..20000 x[size.n] y[size.n] grid(size.n) block(1)
// gaia: at(size.n=20000)
__global__ void narrow(const float *x, float *y, Size size)
{{
    y[blockIdx.x] = 2 * x[blockIdx.x] + size.tag;
}}
"""

# Its second launch makes it the slower one at small sizes.
TWICE = f"""{SIZE}
// The original's name, which must not take the original's launches.
static __global__ void narrow(const float *, float *, Size) {{}}

__global__ void wide(const float *x, float *y, int n)
{{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n)
        y[i] = 2 * x[i];
}}

hipError_t gaia_launch(const float *x, float *y, Size size, hipStream_t stream)
{{
    for (int pass = 0; pass < 2; pass++)
        wide<<<(size.n + 255) / 256, 256, 0, stream>>>(x, y, size.n);
    return hipGetLastError();
}}
"""

MAIN = """#include <stdlib.h>
hipError_t gaia_launch(const float *, float *, Size, hipStream_t);
int main(int, char **argv)
{
    int n = atoi(argv[1]);
    float *x, *y;
    (void)hipMallocManaged(&x, 4 * n), (void)hipMallocManaged(&y, 4 * n);
    x[n - 1] = 3;
    LAUNCH;
    return hipDeviceSynchronize() != hipSuccess || y[n - 1] != 6;
}
"""


@pytest.fixture(scope="module")
def tuned(module_user):
    module_user.write("narrow.hip", ORIGINAL)
    env = {**Scripted(module_user, fenced(TWICE)).env, **SWEPT}
    return compile_reference(module_user, "narrow.hip", env=env)


def test_the_report_and_a_note_say_which_region_goes_where(tuned):
    log, report = tuned
    regions = report["regions"]
    assert 100 < int(re.fullmatch(r"size\.n ?>= ?(\d+)", regions["tuned_where"])[1]) <= 20000
    assert 0 < regions["slower"] < regions["shapes"] and regions["worst_slowdown"] > 1.3
    assert f"runs where {regions['tuned_where']}, and the original elsewhere" in log
    assert not report["narrowed"]


def test_the_output_runs_the_original_where_that_is_faster(module_user, tuned):
    main = MAIN.replace("LAUNCH", "if (gaia_launch(x, y, {0, n}, 0)) return 2")
    module_user.hipcc(module_user.write("caller.hip", ORIGINAL + main), "out.hip", "-o", "caller")
    for size, used, unused in [(5, "narrow", "wide"), (20000, "wide", "narrow")]:
        summary = module_user.gaia("run", "--profile", "--", "./caller", size).stderr
        assert used in summary and unused not in summary


def test_a_build_leaves_that_region_to_the_original(module_user, tuned):
    main = MAIN.replace("LAUNCH", "narrow<<<n, 1>>>(x, y, {0, n})")
    source = module_user.write("app.hip", ORIGINAL + main)
    module_user.run("gaia-cc", ARCH, source, "-o", "app", env={"GAIA_MODE": "require"})
    assert "original" in trace(module_user, "./app", 5)[0]
    assert trace(module_user, "./app", 20000)[-1] == "narrow: tuned"
    tried = trace(module_user, "./app", 5, env={"GAIA_TRIAL": 1})
    assert tried == ["narrow: original (it was no faster in its trial)"]


def test_a_gpu_measures_the_region(user):
    # The stand-in's clock counts threads, and this starts 1,024 at every size.
    fixed_grid = candidate().replace("(n + 256 * 1 - 1) / (256 * 1)", "4")
    user.write("twice.hip", REFERENCE)
    env = {**Scripted(user, fenced(fixed_grid)).env, **SWEPT, **FakeGpu(user.dir / "gpu").env}
    _, report = compile_reference(user, "twice.hip", env=env)
    assert report["evidence"] == "measured"
    assert 768 < int(re.fullmatch(r"n ?>= ?(\d+)", report["regions"]["tuned_where"])[1]) < 2000


STEPS = """kernel steps(const float x[n], float y[n], int n)
contract n=1..200000 at(n=64)
t[i < n] = 2 * x[i]
y[i] = t[i] + 1
"""

# The join cuts off its second kernel, which the compiler cannot see.
ONE_WAVE = """
template <int THREADS> __global__ void one_wave(const float *x, float *y, int n)
{
    for (int i = threadIdx.x; i < n; i += THREADS)
        y[i] = 2 * x[i] + 1;
}

hipError_t gaia_launch(const float *x, float *y, int n, hipStream_t stream)
{
    if (!(log2f(n) > 16))
        one_wave<64><<<1, 64, 0, stream>>>(x, y, n);
    else
        one_wave<128><<<1, 128, 0, stream>>>(x, y, n);
    return hipGetLastError();
}
"""


def test_a_plan_for_tiny_shapes_leaves_the_large_ones_to_the_baseline(user):
    user.write("steps.gir", STEPS)
    env = {**Scripted(user, fenced(ONE_WAVE)).env, **SWEPT}
    log, report = compile_reference(user, "steps.gir", env=env)
    assert 64 <= int(re.fullmatch(r"n ?<= ?(\d+)", report["regions"]["tuned_where"])[1]) < 2000
    winner = report["candidates"][report["winner"] - 1]
    assert winner["generator"] == "dispatcher" and winner["admitted"] and not report["narrowed"]
    assert "the baseline elsewhere" in log
    assert all(
        name in (user.dir / "out.hip").read_text() for name in ("one_wave<64>", "steps_2<<<")
    )
