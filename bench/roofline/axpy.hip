// y = a x + y
#include <hip/hip_runtime.h>

// gaia: optimize n=1..16777216 a=-2..2 x[n] y[n] grid((n+255)/256) block(256)
// gaia: at(n=16777216) at(n=3000017)
__global__ void axpy(int n, float a, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}
