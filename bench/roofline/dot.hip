// Adds the dot product of a and b to *result: a grid-stride loop, shuffles, one atomic a wave.
#include <hip/hip_runtime.h>

// gaia: optimize n=1..16777216 a[n] b[n] result[1] grid(512) block(256)
// gaia: at(n=16777216) at(n=3000017)
__global__ void dot(const float *a, const float *b, float *result, int n)
{
    float acc = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        acc += a[i] * b[i];

    for (int offset = warpSize / 2; offset > 0; offset /= 2)
        acc += __shfl_down(acc, offset);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(result, acc);
}
