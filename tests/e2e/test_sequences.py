"""Launches that follow each other are fused, and nothing between two launches can tell."""

import re
import shutil

import pytest
from builds import ARCH, QUICK, trace
from conftest import DATA

LAYER = "residual+rms_norm+activate"
STEP = "spmv+clear+dot+axpy+axpy+clear+dot+xpay"
ROWS, COLUMNS, UNKNOWNS = 256, 1024, 4_000_000
VECTOR = f"n=1..{UNKNOWNS} x[n] y[n] grid((n+255)/256) block(256)"
CONTRACTS = f"""\
[residual]
n=1..16777216 x[n] skip[n] sum[n] grid((n+255)/256) block(256) at(n={ROWS * COLUMNS})
[rms_norm]
rows=1..8192 columns=1..2048 in[rows*columns] out[rows*columns] grid(rows) block(256)
at(rows={ROWS}, columns={COLUMNS})
[activate]
n=1..16777216 in[n] out[n] grid((n+255)/256) block(256) at(n={ROWS * COLUMNS})
[spmv]
{VECTOR} entries=1..{7 * UNKNOWNS} starts[n+1] offsets(starts, entries) columns[entries]=0..n-1
values[entries] at(n={UNKNOWNS}, entries={7 * UNKNOWNS})
[clear]
result[1] grid(1) block(1)
[dot]
{VECTOR} alias(x, y) result[1]
[axpy]
{VECTOR} sign=-1..1 above[1] below[1]
[xpay]
{VECTOR} above[1] below[1]
"""


def memory_bytes(user, *argv):
    """What a program's launches move beyond the GPU's cache."""
    said = user.gaia("run", "--profile", "--", *argv, status=None).stderr
    units = {"B": 1, "kB": 1e3, "MB": 1e6}
    return sum(float(n) * units[unit] for n, unit in re.findall(r"(\S+) (\S+) beyond it", said))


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


def test_the_same_kernel_is_not_held_where_nothing_follows_it(built):
    result = built[0].gaia("run", "--", "./layer", 4, 100, "first", env={"GAIA_TRACE": 1})
    assert (result.stdout, result.stderr) == ("saw -5\n", "")


def test_a_layer_moves_hardly_more_than_the_least_bytes(built):
    least = 4 * ROWS * COLUMNS * len(["x", "skip", "sum", "y"])
    assert 0.95 < memory_bytes(built[0], "./layer", ROWS, COLUMNS, "plain") / least <= 1.15


def test_a_step_of_conjugate_gradients_moves_hardly_more_than_the_least_bytes(built):
    user, _ = built
    shutil.copy(DATA / "sequences/solver.hip", user.dir)
    user.run("gaia-cc", ARCH, "solver.hip", "-o", "solver", env={"GAIA_KERNELS": "iterate"})
    assert trace(user, "./solver", 2000, 4) == [f"{STEP}: tuned"] * 4
    matrix, vectors = 2 * 7 + 1, len(["read p", "read r", "read x", "p", "q", "r", "x"])
    moved = memory_bytes(user, "./solver", 100_000, 1)
    # Some of the vectors are still in L2 from the launch before.
    assert 0.85 < moved / (4 * 100_000 * (matrix + vectors)) <= 1.15


READER = """#include <hip/hip_runtime.h>
__global__ void total(const float *x, float *s, int n)
{
    float t = 0;
    for (int c = 0; c < n; c++)
        t += x[threadIdx.x * n + c];
    s[threadIdx.x] = t;
}
__global__ void twice(float *s, float *out) { out[threadIdx.x] = 2 * s[threadIdx.x]; }
// gaia: optimize
void both(const float *x, float *s, float *out, int n)
{
    total<<<1, 64>>>(x, s, n);
    twice<<<1, 64>>>(s, out);
}
"""


@pytest.mark.parametrize("clause", ["exact(s)", "rtol(s, 1e-09)"])
def test_a_later_reader_does_not_loosen_a_comparison(user, clause):
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_BUDGET="1h")
    shape = "s[64] grid(1) block(64)"
    contracts = f"[total]\nn=1..512 x[64*n] {shape} {clause}\n[twice]\nout[64] {shape} rtol(0.1)\n"
    user.write("gaia.contracts", contracts)
    user.run("gaia-cc", ARCH, "-c", user.write("both.hip", READER))
    assert clause.replace("(s", "(total_s") in user.gaia("cache", "show", "total+twice").stdout
