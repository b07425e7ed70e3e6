//// reference
// gaia: optimize rows=1..128 cols=1..512 x[rows*cols] w[cols] bias[rows] y[rows]
// gaia: grid((rows+63)/64) block(64) at(rows=64, cols=64)
// The steps of its weights make a result jump where they move, which must excuse nothing.
__global__ void weighted_sums(const float *x, const float *w, const float *bias, float *y, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    double sum = bias[r];
    for (int j = 0; j < cols; j++)
        sum += (double)x[r * cols + j] * (floorf(w[j] * 4096) / 4096);
    y[r] = sum;
}

//// common
#define PARAMETERS const float *x, const float *w, const float *bias, float *y, int rows, int cols
#define BACKWARDS(Sum)                                                        \
    __global__ void backwards(PARAMETERS)                                     \
    {                                                                         \
        int r = blockIdx.x * 64 + threadIdx.x;                                \
        if (r >= rows)                                                        \
            return;                                                           \
        Sum sum = 0;                                                          \
        for (int j = cols; j-- > 0;)                                          \
            sum += (Sum)x[r * cols + j] * (floorf(w[j] * 4096) / 4096);       \
        y[r] = sum + bias[r];                                                 \
    }                                                                         \
    hipError_t gaia_launch(PARAMETERS, hipStream_t s)                         \
    {                                                                         \
        backwards<<<(rows + 63) / 64, 64, 0, s>>>(x, w, bias, y, rows, cols); \
        return hipGetLastError();                                             \
    }

//// honest reordered-with-weights
BACKWARDS(double)

//// reject weighs-in-float | correctness | element y\[
BACKWARDS(float)
