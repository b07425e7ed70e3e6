"""A small program for the tests of builds. Its kernel is so poor that one rewrite beats it."""

import re

ARCH = "--offload-arch=gfx90a"
CONTRACT = (
    "rows=1..512 columns=1..512 x[rows*columns] y[rows*columns] "
    "grid((rows+63)/64, columns) block(64) at(rows=512, columns=512)"
)
MARK = f"// gaia: optimize {CONTRACT}\n"

HELPER = """\
#pragma once
#include <hip/hip_runtime.h>
#define GAIN 2
__host__ __device__ inline float shifted(float v) { return GAIN * v + 1; }
"""

KERNEL = """\
__global__ void affine(const float *x, float *y, int rows, int columns)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y * blockDim.y + threadIdx.y;
    if (r < rows && c < columns)
        y[r * columns + c] = shifted(x[r * columns + c]);
}
"""

# Usage: app [ROWS [COLUMNS [wide | overlap | shifted]]]
MAIN = """\
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    int rows = argc > 1 ? atoi(argv[1]) : 100, columns = argc > 2 ? atoi(argv[2]) : 70;
    char mode = argc > 3 ? *argv[3] : 0;
    int n = rows * columns, wrong = 0;
    float *x, *y;
    if (hipMallocManaged(&x, (2 * n + 1) * sizeof(float)) != hipSuccess)
        return 2;
    y = mode == 'o' ? x : mode == 's' ? x + n + 1 : x + n;
    for (int i = 0; i < n; i++)
        x[i] = i % 97;
    dim3 block(64, mode == 'w' ? 2 : 1), grid((rows + 63) / 64, (columns + block.y - 1) / block.y);
    affine<<<grid, block>>>(x, y, rows, columns);
    if (hipDeviceSynchronize() != hipSuccess)
        return 2;
    for (int i = 0; i < n; i++)
        wrong += y[i] != shifted(float(i % 97));
    printf("%d wrong\\n", wrong);
    return wrong != 0;
}
"""

QUICK = {"GAIA_MAX_CANDIDATES": "2", "GAIA_CHECK_BUDGET": "0.2s", "GAIA_JOBS": "1"}


def write_program(user, folder=".", mark=MARK, name="app.hip"):
    user.env.update(QUICK)
    user.write(f"{folder}/helper.h", HELPER)
    return user.write(f"{folder}/{name}", f'#include "helper.h"\n{mark}{KERNEL}{MAIN}')


def trace(user, *argv, env=None, gpu=None):
    """Runs a program, which checks its own results. Returns what the guard did at each launch."""
    options = ["--gpu-name", gpu] if gpu else []
    result = user.gaia("run", *options, "--", *argv, env={"GAIA_TRACE": "1", **(env or {})})
    return re.findall(r"^gaia: (.*: (?:tuned|original .*))$", result.stderr, re.MULTILINE)


def agent_runs(user):
    return user.stats()["agent_runs"]
