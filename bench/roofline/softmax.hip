// Softmax over each row, with a block for each: the maximum, the sum, then the quotients.
#include <hip/hip_runtime.h>

#include <cfloat>

constexpr int THREADS = 256;

// gaia: optimize rows=1..8192 cols=1..4096 in[rows*cols] out[rows*cols] grid(rows) block(256)
// gaia: at(rows=4096, cols=4096) at(rows=6007, cols=1000)
__global__ void softmax(const float *in, float *out, int rows, int cols)
{
    __shared__ float buffer[THREADS];
    const float *x = in + blockIdx.x * cols;
    float *y = out + blockIdx.x * cols;
    int t = threadIdx.x;

    float largest = -FLT_MAX;
    for (int c = t; c < cols; c += THREADS)
        largest = fmaxf(largest, x[c]);
    buffer[t] = largest;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half)
            buffer[t] = fmaxf(buffer[t], buffer[t + half]);
        __syncthreads();
    }
    largest = buffer[0];
    __syncthreads();

    float sum = 0.0f;
    for (int c = t; c < cols; c += THREADS)
        sum += expf(x[c] - largest);
    buffer[t] = sum;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half)
            buffer[t] += buffer[t + half];
        __syncthreads();
    }
    sum = buffer[0];

    for (int c = t; c < cols; c += THREADS)
        y[c] = expf(x[c] - largest) / sum;
}
