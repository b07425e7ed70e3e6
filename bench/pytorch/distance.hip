#include <hip/hip_runtime.h>

// gaia: grid((rows+63)/64) block(64)
__global__ void distance(const float *x, const float *y, float *out, long rows, long cols)
{
    long row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float squares = 0;
    for (long j = 0; j < cols; j++) {
        float gap = x[row * cols + j] - y[row * cols + j];
        squares += gap * gap;
    }
    out[row] = sqrtf(squares / cols);
}
