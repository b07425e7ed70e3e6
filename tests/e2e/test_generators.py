"""The built-in generators on users' kernels: every proposal of theirs must be correct."""

import re
import sys

import pytest
from conftest import DATA, ROOT

STYLES = ROOT / "tests/unit/data/lift.hip"
QUICK = {"GAIA_CHECK_BUDGET": "0.2s"}

# None lifts: they have a goto, a bit field, and a loop that moves values between threads.
UNLIFTED = """
#include <hip/hip_runtime.h>
namespace fractal {
template <class T> __device__ T step(T z, T c) { return z * z + c; }
// gaia: optimize w=1..1024 h=1..1024 limit=4 c[w*h] count[w*h] grid((h+15)/16, (w+15)/16)
// gaia: block(16, 16) at(w=1024, h=1024)
template <class T> __global__ void escape(const T *c, int *count, int w, int h, int limit) {
    int y = blockIdx.x * blockDim.x + threadIdx.x, x = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h) return;
    int n = 0;
    for (T z = c[y * w + x] % 7; n < limit; n++) if ((z = step<T>(z, 1)) >= 20) goto done;
done:
    count[y * w + x] = n;
}
template __global__ void escape<int>(const int *, int *, int, int, int);
}
// gaia: optimize n=1..512 x[n*1024] grid(n) block(32) at(n=512)
__global__ void smooth(float *x, int n) {
    __shared__ float tile[32][32];
    for (int i = 0; i < 32; i++) tile[i][threadIdx.x] = x[(blockIdx.x * 32 + i) * 32 + threadIdx.x];
    __syncthreads();
    struct { float sum; unsigned steps : 6; } state = {};
    for (; state.steps < 32; state.steps++)
        tile[threadIdx.x][state.steps] = state.sum = state.sum / 2 + tile[threadIdx.x][state.steps];
    __syncthreads();
    for (int i = 0; i < 32; i++) x[(blockIdx.x * 32 + i) * 32 + threadIdx.x] = tile[i][threadIdx.x];
}
// gaia: optimize n=1..20000 x[n*6] grid(n) block(3, 2) shared(24) at(n=20000)
__global__ void turn(int *x, int n) {
    extern __shared__ int row[];
    __shared__ int turns, other[6];
    int t = threadIdx.y * 3 + threadIdx.x;
    row[t] = x[blockIdx.x * 6 + t];
    if (!t) turns = row[0] & 3;
    __syncthreads();
    for (int i = 0; i < turns; i++) {
        other[t] = row[(t + 1) % 6];
        __syncthreads();
        row[t] = other[t];
        __syncthreads();
    }
    x[blockIdx.x * 6 + t] = row[5 - t];
}
"""


@pytest.mark.parametrize(
    ("kernel", "sizes"),
    [
        ("rows_in_turn", "m=1..140 n=1..300"),
        ("private_histogram", "n=1..20000"),
        ("struct_lambda_switch", "s.rows=1..70"),
    ],
)
def test_code_from_a_lifted_kernel_matches_it(module_user, kernel, sizes):
    chosen = ("--kernel", kernel, "--contract", sizes)
    code = module_user.gaia("ir", STYLES, *chosen, "--code", "1").stdout
    module_user.write("lifted.hip", code)
    module_user.gaia(
        *("eval", "--reference", STYLES, *chosen, "--candidate", "lifted.hip"),
        *("--gpu-name", "MI210", "--report", "r.json"),
        env=QUICK,
    )
    assert module_user.read_json("r.json")["status"] == "accepted"


@pytest.mark.parametrize("strategy", ["by strips", "through shared memory"])
def test_a_scan_in_place_and_a_fold_that_ends_early_keep_their_order(module_user, strategy):
    module_user.write(
        "k.gir",
        "kernel k(float y[m, n], const float x[m, n], int z[m], int m, int n)\n"
        "contract m=1..150 n=1..150\n"
        "y[i, j] = fold(k <= j, s(x[i, 0], s / 2 + y[i, k]): s) + sum(k < j: x[i, k])\n"
        "z[i] = fold(k < n, at(-1, k), top(0.0, max(top, x[i, k])), while(top < 0.99): at)\n",
    )
    show = ["ir", "k.gir", "--contract=m=1..1024 n=1..1024 at(m=1024, n=1024)", "--code"]
    listed = module_user.gaia(*show, "list").stdout.splitlines()
    number = next(line.split()[0] for line in listed if strategy in line)
    module_user.write("made.hip", module_user.gaia(*show, number).stdout)
    words = ["--reference=k.gir", "--candidate=made.hip", "--gpu-name=MI210", "--report=r.json"]
    module_user.gaia("eval", *words, env=QUICK)
    assert module_user.read_json("r.json")["status"] == "accepted"


def test_gaia_ir_says_why_a_kernel_cannot_be_analysed(module_user):
    kernel = "__global__ void k(void **x) { *(int *)*x = 1; }"
    module_user.write("rows.hip", f"#include <hip/hip_runtime.h>\n{kernel}\n")
    assert "'k' cannot be analysed: " in module_user.gaia("ir", "rows.hip", status=3).stderr


@pytest.mark.parametrize(
    ("kernel", "why", "strategy", "knob"),
    [
        ("escape", "k.hip:11: it uses 'goto'; ", "swap the grid's axes", "GAIA_WIDTH=16"),
        (
            "smooth",
            "k.hip:22: it uses an unnamed struct, which has bit fields; ",
            "several blocks in one wave",
            "GAIA_PAD=1",
        ),
        ("turn", "k.hip:", "several blocks in one wave", "GAIA_ITEMS=1"),
    ],
)
def test_what_does_not_lift_is_rewritten(module_user, kernel, why, strategy, knob):
    module_user.write("k.hip", UNLIFTED)
    assert why in module_user.gaia("ir", "k.hip", "--kernel", kernel).stdout
    module_user.gaia(
        *("compile", "--reference", "k.hip", "--kernel", kernel, "--gpu-name", "MI210"),
        *("--output", "out.hip", "--report", "r.json"),
        env={**QUICK, "GAIA_MAX_CANDIDATES": 2},
    )
    candidates = module_user.read_json("r.json")["candidates"]
    assert {candidate.get("reason") for candidate in candidates} == {None}
    assert candidates[0]["strategy"] == strategy and candidates[0]["speedup"] > 1
    assert knob in candidates[0]["knobs"]


def test_a_grid_that_is_not_proved_to_be_free_gets_no_candidate(module_user):
    module_user.write(
        "any.hip",
        "#include <hip/hip_runtime.h>\n"
        "// gaia: optimize n=1..64 step=0..999999 y[n] grid(any) block(64)\n"
        "__global__ void k(float *y, int n, int step) {\n"
        "    if (!blockIdx.x && threadIdx.x < n) y[threadIdx.x] = step * 7 % 99991 == 5 ? gridDim.x : 1;\n"
        "}\n",
    )
    words = ["--reference=any.hip", "--gpu-name=MI210", "--output=out.hip", "--report=r.json"]
    module_user.gaia("compile", *words, env=QUICK, status=None)
    report = module_user.read_json("r.json")
    assert report["status"] != "improved" and not report.get("candidates")


@pytest.mark.parametrize(
    "options, least",
    [
        ("--count=16", 10),
        ("--planted --first=8 --count=6", 5),
        ("--planted --tune --first=8 --count=2", 1),
    ],
)
def test_code_from_random_kernels_matches_them(module_user, options, least):
    output = module_user.run(
        sys.executable, "-B", ROOT / "bench/random_kernels", *options.split(),
        env={**QUICK, "GAIA_MAX_CANDIDATES": "1"},
    ).stdout  # fmt: skip
    same = re.fullmatch(r"(\d+) same, \d+ kept the original, 0 differed\n", output)
    assert same and int(same[1]) >= least


INFINITIES = """
static void *gaia_scratch(size_t bytes, hipStream_t) { void *p; hipMalloc(&p, bytes); return p; }
%s
template <class Kernel, class Launch> void compare(const char *name, Kernel kernel, Launch launch) {
    const float specials[] = {0.5f, 2, -INFINITY, INFINITY, NAN};
    const int m = 52, n = 32;
    float *x, *y;
    hipMallocManaged(&x, m * n * 4), hipMallocManaged(&y, 2 * m * n * 4);
    for (int i = 0; i < m * n; i++)
        x[i] = i %% 7 * 0.1f, y[i] = y[m * n + i] = 0;
    for (int i = 0; i < 50; i++) {
        x[i * n] = specials[i %% 5];
        x[i * n + (i < 25 ? 1 : n - 1)] = specials[i / 5 %% 5];
    }
    for (int j = 0; j < n && strcmp(name, "streamed"); j++)
        x[50 * n + j] = -INFINITY;
    kernel<<<m, 1>>>(x, y, m, n);
    launch(x, y + m * n, m, n, 0);
    hipDeviceSynchronize();
    int wrong = 0, nans = 0;
    for (int i = 0; i < m * n; i++) {
        const float a = y[i], b = y[m * n + i];
        nans += a != a;
        wrong += a != a ? b == b : !(a == b || fabsf(a - b) <= 1e-4f * fabsf(a));
    }
    printf("%%s: %%d wrong, %%s\\n", name, wrong, nans ? "some NaN" : "no NaN");
}
int main() { %s }
"""


def test_a_softmax_keeps_the_nans_and_numbers_that_infinities_give_it(user):
    path = DATA / "ir/softmaxes.hip"
    names = re.findall(r"void (\w+)\(", path.read_text())
    made = {name: user.gaia("ir", path, "--kernel", name, "--code=1").stdout for name in names}
    assert "// streamed scores" in made["streamed"]
    sources = "".join(f"namespace made_{name} {{\n{code}}}\n" for name, code in made.items())
    calls = "".join(f'compare("{name}", {name}, made_{name}::gaia_launch);' for name in names)
    head = "#include <hip/hip_fp16.h>\n#include <math.h>\n#include <stdio.h>\n#include <string.h>\n"
    user.write("all.hip", path.read_text() + head + INFINITIES % (sources, calls))
    user.hipcc("-w", "all.hip", "-o", "all")
    lines = user.gaia("run", "--", "./all").stdout.splitlines()
    assert lines == [f"{name}: 0 wrong, some NaN" for name in names]
