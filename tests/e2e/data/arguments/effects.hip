// Kernels that reach beyond their buffers, and one whose recorded contract is too wide.
#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int N = 256;

__device__ int own_row() { return blockIdx.x * blockDim.x + threadIdx.x; }

// gaia: optimize n=1..512 rows[n] rows_targets[n] y[n*n] grid((n+63)/64, n) block(64) at(n=512)
__global__ void collect(float *const *rows, float *y, int n)
{
    int r = own_row(), c = blockIdx.y;
    if (r >= n)
        return;
    if (rows[r][c] == 12345)
        printf("found in row %d\n", r);
    y[r * n + c] = rows[r][c];
}

// gaia: optimize n=1..512 rows[n] rows_targets[n] grid((n+63)/64, n) block(64) at(n=512)
__global__ void halve(float *const *rows, int n)
{
    int r = blockIdx.x * 64 + threadIdx.x;
    if (r < n)
        rows[r][blockIdx.y] /= 2;
}

namespace fields {
enum class Sign { plus, minus };

// gaia: optimize
template <Sign sign> __global__ void shift(const float *x, float *y, int by)
{
    int at = (blockIdx.x * 64 + threadIdx.x) * N + blockIdx.y;
    y[at] = sign == Sign::minus ? -x[at + by] : x[at + by];
}
} // namespace fields

int main()
{
    float *x, *y, *z, **rows;
    if (hipMallocManaged(&x, (3 * N * N + 1) * sizeof *x) || hipMallocManaged(&rows, N * sizeof *rows))
        return 2;
    y = x + N * N + 1, z = y + N * N;
    for (int i = 0; i <= N * N; i++)
        x[i] = i == 3 * N ? 12345 : i % 9;
    for (int i = 0; i < N; i++)
        rows[i] = x + i * N;
    const dim3 grid(N / 64, N);
    collect<<<grid, 64>>>(rows, y, N);
    halve<<<grid, 64>>>(rows, N);
    fields::shift<fields::Sign::minus><<<grid, 64>>>(x, z, 1);
    if (hipDeviceSynchronize())
        return 2;
    double sum = 0;
    for (int i = 0; i < N * N; i++)
        sum += (y[i] + 3 * z[i]) * (i % 11);
    printf("%.1f\n", sum);
}
