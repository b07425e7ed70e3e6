// A product of half-precision matrices, accumulated in single precision.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

// gaia: optimize m=1..4096 n=1..4096 k=1..4096 a[m*k] b[k*n] c[m*n]
// gaia: grid((n+31)/32, (m+7)/8) block(32, 8)
// gaia: at(m=4096, n=4096, k=4096) at(m=3000, n=2504, k=1000)
__global__ void hgemm(const __half *__restrict__ a, const __half *__restrict__ b,
                      __half *__restrict__ c, int m, int n, int k)
{
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    const int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= m || j >= n)
        return;
    float sum = 0.0f;
    for (int p = 0; p < k; ++p)
        sum += __half2float(a[i * k + p]) * __half2float(b[p * n + j]);
    c[i * n + j] = __float2half(sum);
}
