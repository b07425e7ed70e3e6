// y = alpha A x + beta y for a row-major A, with a thread for each row.
#include <hip/hip_runtime.h>

// gaia: optimize m=1..8192 n=1..4096 alpha=-2..2 beta=-1..1 A[m*n] x[n] y[m]
// gaia: grid((m+127)/128) block(128) at(m=8192, n=4096) at(m=3001, n=2503)
__global__ void gemv(int m, int n, float alpha, const float *A, const float *x, float beta,
                     float *y)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < m) {
        float sum = 0.0f;
        for (int col = 0; col < n; col++)
            sum += A[row * n + col] * x[col];
        y[row] = alpha * sum + beta * y[row];
    }
}
