#include <hip/hip_runtime.h>

// gaia: grid((rows+63)/64) block(64)
__global__ void layer_norm(const float *x, const float *gain, const float *bias, float *out,
                           long rows, long cols)
{
    long row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (long j = 0; j < cols; j++)
        sum += x[row * cols + j];
    float mean = sum / cols;
    float squares = 0;
    for (long j = 0; j < cols; j++)
        squares += (x[row * cols + j] - mean) * (x[row * cols + j] - mean);
    float factor = rsqrtf(squares / cols + 1e-5f);
    for (long j = 0; j < cols; j++)
        out[row * cols + j] = (x[row * cols + j] - mean) * factor * gain[j] + bias[j];
}
