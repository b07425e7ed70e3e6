#include <hip/hip_runtime.h>

// gaia: grid((n+31)/32, (m+7)/8) block(32, 8)
__global__ void dense_tanh(const float *x, const float *w, const float *bias, float *out, long m,
                           long k, long n)
{
    long row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m || col >= n)
        return;
    float sum = 0;
    for (long i = 0; i < k; i++)
        sum += x[row * k + i] * w[i * n + col];
    float value = sum + bias[col];
    out[row * n + col] = tanhf(value);
}
