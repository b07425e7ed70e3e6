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
