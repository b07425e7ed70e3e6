//// reference
// gaia: optimize let(rows=grid.x) grid(1..128) block(1) cols=2..512 x[rows*cols] y[rows*cols]
// gaia: scale[cols] bias[cols] at(cols=256)
__global__ void layer_norm(const float *x, const float *scale, const float *bias, float *y, int cols)
{
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    float mean = 0, variance = 0;
    for (int c = 0; c < cols; c++)
        mean += x[c];
    mean /= cols;
    for (int c = 0; c < cols; c++)
        variance += (x[c] - mean) * (x[c] - mean);
    for (int c = 0; c < cols; c++)
        y[c] = (x[c] - mean) / sqrtf(variance / cols + 1e-5f) * scale[c] + bias[c];
}

//// common
#define PARAMETERS const float *x, const float *scale, const float *bias, float *y, int cols
#define COLUMNS(c) for (int c = threadIdx.x; c < cols; c += 32)
__device__ float total(float value)
{
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_xor(value, step, 32);
    return value;
}
#define BY_ROWS(epsilon, result)                                    \
    __global__ void by_rows(PARAMETERS)                             \
    {                                                               \
        x += blockIdx.x * cols;                                     \
        y += blockIdx.x * cols;                                     \
        float sum = 0, deviations = 0;                              \
        COLUMNS(c) sum += x[c];                                     \
        float mean = total(sum) / cols;                             \
        COLUMNS(c) deviations += (x[c] - mean) * (x[c] - mean);     \
        float factor = rsqrtf(total(deviations) / cols + epsilon);  \
        COLUMNS(c) { float v = (x[c] - mean) * factor; y[c] = result; } \
    }                                                               \
    hipError_t gaia_launch(PARAMETERS, long rows, hipStream_t s)    \
    {                                                               \
        by_rows<<<rows, 32, 0, s>>>(x, scale, bias, y, cols);       \
        return hipGetLastError();                                   \
    }

//// honest reciprocal-square-root
BY_ROWS(1e-5f, v * scale[c] + bias[c])

//// reject identity-parameters | correctness | element y\[
BY_ROWS(1e-5f, v)

//// reject dropped-epsilon | correctness | element y\[
BY_ROWS(1e-12f, v * scale[c] + bias[c])
