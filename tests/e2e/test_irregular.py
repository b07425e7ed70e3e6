"""Kernels that data steer: the code made from them, and what the evaluator holds it to."""

import pytest
from builds import ARCH
from scripted import Scripted, compile_reference, fenced

QUICK = {"GAIA_CHECK_BUDGET": "0.1s"}
LARGE_GRID = "n=1..4194304 grid(1..65536) at(w=32, n=4194304, grid.x=65536)"
KERNELS = """#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
// Its planes are longer than the cache, so that some atomics find their slot taken.
// gaia: optimize planes=1..3 to[5000]=0..5999 share[12000..] x[planes*5000] y[planes*6000]
// gaia: grid((planes*5000+255)/256) block(256) at(planes=3)
__global__ void spread(const int *to, const float *share, const float *x, float *y, int planes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, plane = i / 5000, at = i % 5000;
    if (i >= planes * 5000) return;
    float part = x[i] > 0 ? share[2 * to[at]] * share[2 * to[at] + 1] : x[i];
    atomicAdd(&y[plane * 6000 + at], x[i]);
    atomicAdd(&y[plane * 6000 + to[at]], part);
}
// gaia: optimize rows=1..40 marks=1..64 first[rows] count[rows] x[600..] total[rows] mark[marks]
// gaia: grid(rows) block(64) at(rows=40, marks=50)
__global__ void totals(const int *first, const int *count, const float *x, double *total, int *mark,
                       int rows, int marks) {
    if (!blockIdx.x && threadIdx.x < marks) mark[threadIdx.x] = threadIdx.x * rows;
    if (threadIdx.x) return;
    float sum = 0;
    for (int j = 0; j < count[blockIdx.x]; j++) sum += x[first[blockIdx.x] + j];
    total[blockIdx.x] += sum;
}
// gaia: optimize w=1..64 n=1..4096 by[n]=0..1 x[n] y[2*n+2*w] grid(1..64) block(64)
// gaia: let(blocks=grid.x) at(w=32, n=4096, grid.x=64)
__global__ void interleave(const int *by, const float *x, float *y, int w, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[(2 * (i / w) + by[i / w]) * w + i % w] = x[i];
}
// gaia: optimize rows=1..64 x[rows*50] total[rows] grid(1) block(64) at(rows=64)
__global__ void in_doubles(const float *x, double *total, int rows) {
    if (threadIdx.x >= rows) return;
    double sum = 0;
    for (int j = 0; j < 50; j++) sum += x[threadIdx.x * 50 + j];
    total[threadIdx.x] += sum;
}
// gaia: optimize n=1..300 x[n] by[n]=1..1000 y[n] grid((n+63)/64) block(64) at(n=300)
__global__ void divide(const int *x, const int *by, int *y, int n) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) y[i] = (x[i] ^ 1234567890) / by[i];
}
// gaia: optimize n=1..4096 by[n] x[n] y[n] grid(n) block(1) at(n=4096)
__global__ void shifted(const int *by, const float *x, float *y, int n) {
    int from = (int)blockIdx.x + by[blockIdx.x];
    y[blockIdx.x] = x[from < 0 ? 0 : from >= n ? n - 1 : from];
}
// gaia: optimize n=1..4096 by[n] x[n] y[n] grid(n) block(1) at(n=4096)
__global__ void hashed(const int *by, const float *x, float *y, int n) {
    int from = (by[blockIdx.x] * 65599 + n) % n;
    y[blockIdx.x] = x[from < 0 ? from + n : from];
}
// gaia: optimize n=1..4096 by[n] x[n] y[n] seeds[n] grid(n) block(1) at(n=4096)
__global__ void seeded(const int *by, const float *x, float *y, int *seeds, int n) {
    int from = (int)blockIdx.x + by[blockIdx.x];
    y[blockIdx.x] = x[from < 0 ? 0 : from >= n ? n - 1 : from];
    seeds[blockIdx.x] = seeds[blockIdx.x] * 1103515245 + 12345;
}
// gaia: optimize n=1..500 to[4*n]=0..2999 permutation(to) hint(to) y[3000] grid(n) block(1) at(n=500)
__global__ void add_at(const int *to, int *y, int n) {
    for (int k = 0; k < 4; k++) y[to[4 * blockIdx.x + k]] += k + 1;
}
// Few made-up places lie before the table, so a probe of the original may meet none.
// gaia: optimize n=4096 a=1..2 place[n] table[300000..] y[n] grid(n/4) block(4)
__global__ void pick(const int *place, const float *table, float *y, float a, int n) {
    int i = blockIdx.x * 4 + threadIdx.x;
    y[i] = a * table[place[i] + 980 * (place[i] < -2)];
}
// Every thread reads the same header, which may lie at any address.
// gaia: optimize n=1..256 header[20] x[n] y[n] z[n] grid(1) block(256) at(n=256)
__global__ void unpack(const unsigned char *header, const int *x, int *y, float *z, int n) {
    int words[4];
    __half scale;
    memcpy(words, header, sizeof words), memcpy(&scale, header + 18, sizeof scale);
    if (threadIdx.x >= n) return;
    y[threadIdx.x] = (x[threadIdx.x] ^ words[0] ^ words[1]) & (words[2] | words[3]);
    z[threadIdx.x] = __half2float(scale);
}
"""


def judge(user, kernel, code, status=0, **env):
    user.write("made.hip", code)
    user.gaia(
        *("eval", "--reference=k.hip", f"--kernel={kernel}", "--candidate=made.hip"),
        *("--gpu-name=MI210", "--report=r.json"),
        env={**QUICK, **env},
        status=status,
    )
    return user.read_json("r.json")


def proposal(user, kernel, sizes):
    user.write("k.hip", KERNELS)
    return user.gaia("ir", "k.hip", f"--kernel={kernel}", f"--contract={sizes}", "--code=1").stdout


@pytest.mark.parametrize(
    ("kernel", "sizes", "parts"),
    [
        ("spread", "planes=1..999 at(planes=999)", ["cache.scatter(", "= gaia_load_if<"]),
        ("totals", "rows=1..40", ["group2 < groups2", "= gaia_reduce_along<"]),
        ("interleave", LARGE_GRID, ["return false;", "// a thread for each row"]),
        ("divide", "n=1..300", []),
        ("unpack", "n=1..256", ["header_as_"]),
    ],
)
def test_the_first_proposal_matches_its_kernel(module_user, kernel, sizes, parts):
    code = proposal(module_user, kernel, sizes)
    assert all(part in code for part in parts)
    assert judge(module_user, kernel, code)["status"] == "accepted"


def test_data_on_which_the_original_reads_just_before_a_shifted_buffer_are_not_used(module_user):
    # This seed draws a negative `first` for a trial whose pointers are shifted.
    code = proposal(module_user, "totals", "rows=1..40")
    assert judge(module_user, "totals", code, GAIA_SEED=5)["status"] == "accepted"


def test_a_sum_that_the_original_keeps_in_doubles_may_not_be_made_in_floats(module_user):
    code = proposal(module_user, "in_doubles", "rows=1..64")
    rounded = code.replace("typedef double real_t;", "typedef float real_t;")
    assert rounded != code
    report = judge(module_user, "in_doubles", rounded, status=None)
    assert report["status"] == "rejected" and "element total[" in str(report)


def test_made_up_indexes_refute_nothing_where_the_only_shape_is_large(module_user):
    judge(module_user, "pick", proposal(module_user, "pick", "n=4096"), GAIA_CHECK_BUDGET="0.01s")


ADD_AT = """__global__ void add(const int *to, int *y, int n) {
    int j = blockIdx.x * 256 + threadIdx.x;
    if (j < 4 * n) %s;
}
hipError_t gaia_launch(const int *to, int *y, int n, hipStream_t stream) {
    add<<<(n + 63) / 64, 256, 0, stream>>>(to, y, n);
    return hipGetLastError();
}
"""


def test_indexes_that_were_only_seen_to_differ_may_repeat_within_a_thread(module_user):
    module_user.write("k.hip", KERNELS)
    judge(module_user, "add_at", ADD_AT % "atomicAdd(y + to[j], j % 4 + 1)")
    report = judge(module_user, "add_at", ADD_AT % "y[to[j]] += j % 4 + 1", status=None)
    assert report["status"] == "rejected" and "an index repeated" in report["reason"]


def test_an_overflow_binds_generated_code_unless_only_the_ends_of_a_type_cause_it(module_user):
    module_user.write("k.hip", KERNELS)
    env = {**QUICK, "GAIA_MAX_CANDIDATES": 1}
    assert compile_reference(module_user, "k.hip", "--kernel=shifted", env=env)[1]["winner"] == 1
    for kernel in "hashed", "seeded":
        _, report = compile_reference(module_user, "k.hip", f"--kernel={kernel}", env=env)
        assert report["candidates"][0]["status"] == "rejected"


WRAPPING_PROGRAM = """#include <hip/hip_runtime.h>
// gaia: optimize n=1..4096 by[n] x[n] y[n] grid(n) block(1) at(n=4096)
__global__ void wrapped(const int *by, const int *x, int *y, int n) {
    int from = (int)blockIdx.x + by[blockIdx.x];
    y[blockIdx.x] = x[from < 0 ? 0 : from >= n ? n - 1 : from];
}
int main() {
    int *by, n = 4096;
    if (hipMallocManaged(&by, 3 * n * sizeof *by)) return 2;
    for (int i = 0; i < n; i++) by[i] = 2147483647, by[n + i] = i + 1;
    wrapped<<<n, 1>>>(by, by + n, by + 2 * n, n);
    return hipDeviceSynchronize() || by[2 * n + 7] != 1;
}
"""


def test_every_overflow_binds_where_a_flag_defines_it(user):
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_TRIAL="0")
    words = [ARCH, "-fwrapv", user.write("wraps.hip", WRAPPING_PROGRAM), "-o", "wraps"]
    log = user.run("gaia-cc", *words, env={"GAIA_VERBOSE": "1"}).stderr
    assert "does not lift" in log and "its integers may wrap" in log
    user.gaia("run", "--", "./wraps")


SUMS_PROGRAM = """#include <hip/hip_runtime.h>
// gaia: optimize x[64*2000] total[64] grid(1) block(64)
__global__ void into_doubles(const float *x, double *total) {
    float sum = 0;
    for (int j = 0; j < 2000; j++) sum += x[threadIdx.x * 2000 + j];
    total[threadIdx.x] += sum;
}
int main() {
    float *x;
    double *total;
    if (hipMallocManaged(&x, 64 * 2000 * sizeof *x) || hipMallocManaged(&total, 64 * sizeof *total)) return 2;
    for (int i = 0; i < 64 * 2000; i++) x[i] = 1.f / (1 + i % 777), total[i % 64] = 0;
    into_doubles<<<1, 64>>>(x, total);
    return hipDeviceSynchronize();
}
"""


def test_a_trial_allows_a_sum_of_floats_in_a_double_what_the_evaluator_did(user):
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_TRIAL="1", GAIA_TRACE="1")
    user.run("gaia-cc", ARCH, user.write("sums.hip", SUMS_PROGRAM), "-o", "sums")
    assert "into_doubles: tuned" in user.gaia("run", "--", "./sums").stderr


TWO_SUMS = """(const float *x, double *total, int rows) {
    if (threadIdx.x >= rows) return;
    float rough = 0;
    FINE fine = 0;
    for (int j = 0; j < 50; j++) rough += x[threadIdx.x * 50 + PLACE], fine += x[threadIdx.x * 50 + j];
    total[2 * threadIdx.x] = rough, total[2 * threadIdx.x + 1] = fine;
}
"""


@pytest.mark.parametrize(("fine", "status"), [("double", "accepted"), ("float", "rejected")])
def test_only_the_doubles_that_carry_floats_have_their_tolerance(module_user, fine, status):
    module_user.write(
        "k.hip",
        "#include <hip/hip_runtime.h>\n#define FINE double\n#define PLACE j\n"
        "// gaia: optimize rows=1..64 x[rows*50]=-1..1 total[2*rows] grid(1) block(64)\n"
        f"__global__ void two_sums{TWO_SUMS}",
    )
    code = (
        f"#include <hip/hip_runtime.h>\n#define FINE {fine}\n#define PLACE (49 - j)\n"
        f"static __global__ void made{TWO_SUMS}"
        "hipError_t gaia_launch(const float *x, double *total, int rows, hipStream_t stream) {\n"
        "    made<<<1, 64, 0, stream>>>(x, total, rows);\n    return hipGetLastError();\n}\n"
    )
    report = judge(module_user, "two_sums", code, status=None)
    assert report["status"] == status
    assert ("element total[" in str(report)) == (status == "rejected")


GATHERS_ZEROS = """#include <hip/hip_runtime.h>
// gaia: optimize n=1..9999999 from[n] x[n] y[n] grid((n+255)/256) block(256) at(n=4000000)
__global__ void gather(const int *from, const float *x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = x[from[i]];
}
int main() {
    char *all;
    hipMalloc(&all, 3 * 16000000), hipMemset(all, 0, 3 * 16000000);
    gather<<<15625, 256>>>((int *)all, (float *)all + 4000000, (float *)all + 8000000, 4000000);
    return hipDeviceSynchronize();
}
"""
DOUBLES_WHEN_TIMED = """#include <hip/hip_runtime.h>
static __global__ void made(const int *from, const float *x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = x[from[i]] * (n == 4000000 ? 2 : 1);
}
hipError_t gaia_launch(const int *from, const float *x, float *y, int n, hipStream_t stream) {
    made<<<(n + 255) / 256, 256, 0, stream>>>(from, x, y, n);
    return hipGetLastError();
}
"""


def test_a_probe_takes_only_its_indexes_from_a_recording_of_zeros(user):
    user.write("k.hip", GATHERS_ZEROS)
    user.hipcc("-w", "k.hip", "-o", "app")
    user.gaia("record", "--output", "unused", "--", "./app")
    env = {**Scripted(user, fenced(DOUBLES_WHEN_TIMED)).env, **QUICK, "GAIA_MAX_CANDIDATES": 1}
    [candidate] = compile_reference(user, "k.hip", env=env, status=None)[1]["candidates"]
    assert candidate["status"] == "rejected" and "n=4000000" in candidate["reason"]


COUNTS_A_KEY = """#include <hip/hip_runtime.h>
#include <vector>
// gaia: optimize n=1..4096 key[n] y[n] grid((n+63)/64) block(64) at(n=640) at(n=1280)
__global__ void seek(const int *key, int *y, int n) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) y[i] = i;
    if (i < n && key[i] == 12345) atomicAdd(&y[i], 1);
}
int main() {
    int *key, *y;
    hipMalloc(&key, 640 * 4), hipMalloc(&y, 640 * 4);
    hipMemcpy(key, std::vector<int>(640, 12345).data(), 640 * 4, hipMemcpyHostToDevice);
    seek<<<10, 64>>>(key, y, 640);
    return hipDeviceSynchronize();
}
"""


def test_the_recorded_launch_is_timed_on_its_own_data(user):
    user.write("app.hip", COUNTS_A_KEY)
    user.hipcc("-w", "app.hip", "-o", "app")
    user.gaia("record", "--output", "unused", "--", "./app")
    report = compile_reference(user, "app.hip", env={**QUICK, "GAIA_MAX_CANDIDATES": 1})[1]
    timed = [shape for shape in report["shapes"] if shape["timed"]]
    assert [shape["profile"]["counters"]["atomics"] for shape in timed] == [10, 0]
