"""Generated code for kernels that memory bounds: right at every border, and light on traffic."""

import pytest

HEAD = """#include <hip/hip_runtime.h>
// gaia: optimize w=1..2048 h=1..2048 a[w*h] b[w*h] grid((w+15)/16, (h+15)/16) block(16, 16)
// gaia: at(w=2001, h=1500)
__global__ void filter(const TYPE *a, TYPE *b, int w, int h)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int p = y * w + x;
    if (x >= w || y >= h)
        return;
"""
FILTERS = {
    "copied border": (
        "float",
        "b[p] = x == 0 || y == 0 || x == w - 1 || y == h - 1 ? a[p] "
        ": a[p - 1] + a[p + 1] + a[p - w] + a[p + w];",
    ),
    "zero padding": (
        "float",
        "float sum = 0; for (int j = -2; j <= 2; j++) for (int i = -2; i <= 2; i++) "
        "if (x + i >= 0 && x + i < w && y + j >= 0 && y + j < h) sum += a[p + j * w + i] * (i + 3);"
        "b[p] = sum;",
    ),
    "pixels": (
        "unsigned char",
        "if (x > 0 && y > 0) "
        "b[p] = min(abs(a[p] - a[p - 1]) * 3 + a[p - w] / 2, 255) + a[p] * 9000000000ll % 251;",
    ),
}


@pytest.mark.parametrize("name", FILTERS)
def test_tiles_are_right_at_the_borders(user, name):
    element, body = FILTERS[name]
    user.write("filter.hip", HEAD.replace("TYPE", element) + body + "}\n")
    user.write("tiled.hip", user.gaia("ir", "filter.hip", "--code=1").stdout)
    words = ["--reference=filter.hip", "--candidate=tiled.hip", "--gpu-name=MI210", "--quick"]
    user.gaia("eval", *words, "--report=report.json")
    profile = user.read_json("report.json")["candidates"][0]["profile"]
    counters = profile["counters"]
    assert counters["vmem_reads"] * 64 < 1.5 * 2001 * 1500
    if element == "float":
        assert profile["resources"]["vgprs"] <= 128
        assert 0.99 < counters["memory_bytes"] / (8 * 2001 * 1500) < 1.1


# Each: the contract, the kernel, and a text that shows the mechanism in its code.
LIFTED = {
    "cut windows": (
        "n=1..64 w=2..99 x[n*w*2] y[n*w*2] grid((n*w+63)/64) block(64) at(n=64, w=99)",
        """(const float *x, float *y, int n, int w) {
    int i = blockIdx.x * 64 + threadIdx.x, row = i / w, j = i % w;
    if (i >= n * w) return;
    float smooth = 1, sum = 0;
    for (int k = max(2 * j - 1, 0); k < min(2 * j + 2, 2 * w); k++)
        smooth = smooth / 2 + x[row * 2 * w + k];
    for (int k = j / 2; k < min((j + 1) / 2 + 1, w - 1); k++)
        sum += x[row * 2 * w + k];
    y[i] = smooth;
    y[n * w + i] = sum;""",
        "gaia_divide",
    ),
    "tight ranges and quotients": (
        "n=1..9999 s=1..99 key[n] x[64] y[n] q[n] grid((n+63)/64) block(64) at(n=9999, s=70)",
        """(const long *key, const float *x, float *y, long *q, int n, int s) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int k = 0; k < 64; k++)
        if (k * s < i && i <= k * s + 90 && key[i] <= 3 * k) sum += x[k];
    y[i] = sum;
    q[i] = key[i] / s ^ key[i] % s ^ (i - 500) / s;""",
        "gaia_modulo<long long, true>",
    ),
    "a row's maximum under guards": (
        "n=1..999 len[n]=0..8 on[8*n]=0..1 at[n]=0..99 x[107..] y[8*n] grid((n+63)/64) block(64)",
        """(const int *len, const int *on, const int *at, const float *x, float *y, int n) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n) return;
    float top = 0;
    for (int k = 0; k < len[i]; k++) top = fmaxf(top, x[at[i] + k]);
    for (int j = 0; j < len[i]; j++)
        if (on[8 * i + j]) y[8 * i + j] = top;""",
        " | ",
    ),
    "idle teams beside a row that reads its output": (
        "n=1..99 m=1..999 x[n*m] y[n] grid((n+63)/64) block(64) at(n=33, m=149)",
        """(const float *x, float *y, int n, int m) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int k = 0; k < m; k++) sum += fabsf(x[i * m + k] - y[i]);
    y[i] = sum;""",
        "__syncthreads();\n    if (live",
    ),
    "shared terms": (
        "n=1..200 m=1..64 x[n*m] table[8*100] y[n*100] grid(n) block(100) at(n=200, m=60)",
        """(const float *x, const float *table, float *y, int n, int m) {
    float sum = 0;
    for (int k = 0; k < m; k++) {
        float r = x[blockIdx.x * m + k];
        if (r < 0.9f)
            sum += table[(r < 0 ? 3 : r < 0.5f ? 7 : 0) * 100 + threadIdx.x] * sinf(r) / (2 + r * r);
    }
    y[blockIdx.x * 100 + threadIdx.x] = sum;""",
        "terms shared by a row",
    ),
}


@pytest.mark.parametrize("name", LIFTED)
def test_lifted_kernels_keep_their_results_under_each_mechanism(user, name):
    contract, kernel, sign = LIFTED[name]
    head = f"#include <hip/hip_runtime.h>\n// gaia: optimize {contract}\n__global__ void k"
    user.write("k.hip", f"{head}{kernel}\n}}\n")
    code = user.gaia("ir", "k.hip", "--code=1").stdout
    assert sign in code[code.index("\n\n// ", code.rindex("} // namespace\n")) :]
    user.write("fast.hip", code)
    words = ["--reference=k.hip", "--candidate=fast.hip", "--gpu-name=MI210", "--quick"]
    user.gaia("eval", *words, "--check-budget=0.1s", "--report=report.json")
    assert user.read_json("report.json")["status"] == "accepted"
