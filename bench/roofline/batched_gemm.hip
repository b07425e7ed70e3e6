// Many products of small square matrices. The grid's third axis counts them.
#include <hip/hip_runtime.h>

// gaia: optimize batch=1..16384 n=1..32 as[batch*n*n] bs[batch*n*n] cs[batch*n*n]
// gaia: grid((n+15)/16, (n+15)/16, batch) block(16, 16)
// gaia: at(batch=8192, n=32) at(batch=10007, n=19)
__global__ void batched_gemm(const float *as, const float *bs, float *cs, int n, int batch)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || col >= n)
        return;
    size_t offset = (size_t)blockIdx.z * n * n;
    const float *a = as + offset, *b = bs + offset;

    float sum = 0;
    for (int i = 0; i < n; i++)
        sum = fmaf(a[row * n + i], b[i * n + col], sum);
    cs[offset + row * n + col] = sum;
}
