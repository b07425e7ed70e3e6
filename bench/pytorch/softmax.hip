#include <hip/hip_runtime.h>

// gaia: grid((rows+63)/64) block(64)
__global__ void softmax(const float *x, float *out, long rows, long cols)
{
    long row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float top = -INFINITY;
    for (long j = 0; j < cols; j++)
        top = fmaxf(top, x[row * cols + j]);
    float total = 0;
    for (long j = 0; j < cols; j++)
        total += expf(x[row * cols + j] - top);
    for (long j = 0; j < cols; j++)
        out[row * cols + j] = expf(x[row * cols + j] - top) / total;
}
