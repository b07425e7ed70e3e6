// Adds a bias to each column of a half-precision matrix, and rectifies.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

// gaia: optimize rows=1..8192 cols=1..4096 x[rows*cols] bias[cols] y[rows*cols]
// gaia: grid((rows*cols+255)/256) block(256) at(rows=8192, cols=4096) at(rows=5003, cols=1531)
__global__ void bias_relu(const __half *x, const __half *bias, __half *y, int rows, int cols)
{
    int idx = blockIdx.x * blockDim.x + threadIdx.x;
    if (idx >= rows * cols)
        return;
    float value = __half2float(x[idx]) + __half2float(bias[idx % cols]);
    y[idx] = __float2half(value > 0.0f ? value : 0.0f);
}
