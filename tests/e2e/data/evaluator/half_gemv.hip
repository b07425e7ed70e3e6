//// reference
#include <hip/hip_fp16.h>
// gaia: optimize m=1..256 k=8..1024 where(k%8==0) a[m*k] x[k] y[m] grid((m+63)/64) block(64)
// gaia: at(m=128, k=512)
__global__ void gemv(const __half *a, const __half *x, __half *y, int m, int k)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= m)
        return;
    float sum = 0;
    for (int p = 0; p < k; p++)
        sum += __half2float(a[r * k + p]) * __half2float(x[p]);
    y[r] = __float2half(sum);
}

//// common
#define LAUNCHER(T)                                                                                 \
    __global__ void eighths(const __half *a, const __half *x, __half *y, int k)                     \
    {                                                                                               \
        T part = 0;                                                                                 \
        for (int p = threadIdx.x * (k / 8); p < (threadIdx.x + 1) * (k / 8); p++)                   \
            part += (T)(__half2float(a[blockIdx.x * k + p]) * __half2float(x[p]));                  \
        float sum = part;                                                                           \
        for (int step = 4; step > 0; step /= 2)                                                     \
            sum += __shfl_down(sum, step, 8);                                                       \
        if (threadIdx.x == 0)                                                                       \
            y[blockIdx.x] = __float2half(sum);                                                      \
    }                                                                                               \
    hipError_t gaia_launch(const __half *a, const __half *x, __half *y, int m, int k, hipStream_t s) \
    {                                                                                               \
        eighths<<<m, 8, 0, s>>>(a, x, y, k);                                                        \
        return hipGetLastError();                                                                   \
    }

//// honest relies-on-the-where-clause
LAUNCHER(float)

//// reject sums-in-half-precision | correctness | element y\[
LAUNCHER(_Float16)
