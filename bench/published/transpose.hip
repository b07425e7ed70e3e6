// Three transposes of 8192 x 8192 doubles, in blocks of 32 x 32.
#include "harness.h"

constexpr int TILE = 32;

template <bool READS_IN_ROWS>
__global__ void direct(double *__restrict__ out, const double *__restrict__ in, int n)
{
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x < n && y < n)
        out[READS_IN_ROWS ? x * n + y : y * n + x] = in[READS_IN_ROWS ? y * n + x : x * n + y];
}

__global__ void tiled(double *__restrict__ out, const double *__restrict__ in, int n)
{
    __shared__ double tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
    if (left + x < n && top + y < n)
        tile[y][x] = in[(top + y) * n + left + x];
    __syncthreads();
    if (top + x < n && left + y < n)
        out[(left + y) * n + top + x] = tile[x][y];
}

int main()
{
    const int n = 8192;
    double *in = device_array<double>(n * n), *out = device_array<double>(n * n);
    dim3 grid(n / TILE, n / TILE), block(TILE, TILE);
    report("contiguous reads", [&] { direct<true><<<grid, block>>>(out, in, n); });
    report("contiguous writes", [&] { direct<false><<<grid, block>>>(out, in, n); });
    report("padded tile", [&] { tiled<<<grid, block>>>(out, in, n); });
}
