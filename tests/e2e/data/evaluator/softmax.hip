//// reference
// gaia: optimize rows=1..256 cols=1..1024 x[rows*cols] y[rows*cols] grid((rows+63)/64) block(64)
// gaia: at(rows=128, cols=256)
__global__ void softmax(const float *x, float *y, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    float top = -INFINITY, sum = 0;
    for (int c = 0; c < cols; c++)
        top = fmaxf(top, x[r * cols + c]);
    for (int c = 0; c < cols; c++)
        sum += expf(x[r * cols + c] - top);
    for (int c = 0; c < cols; c++)
        y[r * cols + c] = expf(x[r * cols + c] - top) / sum;
}

//// common
#define LAUNCHER(kernel)                                                                \
    hipError_t gaia_launch(const float *x, float *y, int rows, int cols, hipStream_t s) \
    {                                                                                   \
        kernel<<<rows, 32, 0, s>>>(x, y, cols);                                         \
        return hipGetLastError();                                                       \
    }
#define COLUMNS(c) for (int c = blockIdx.x * cols + threadIdx.x; c < (blockIdx.x + 1) * cols; c += 32)
#define ACROSS(value, merged) \
    for (int step = 16; step > 0; step /= 2) { float other = __shfl_xor(value, step, 32); value = merged; }
#define THREE_PASSES(name, first_top, exponential)                 \
    __global__ void name(const float *x, float *y, int cols)       \
    {                                                              \
        float top = first_top, sum = 0;                            \
        COLUMNS(c) top = fmaxf(top, x[c]);                         \
        ACROSS(top, fmaxf(top, other))                             \
        COLUMNS(c) sum += exponential(x[c] - top);                 \
        ACROSS(sum, sum + other)                                   \
        COLUMNS(c) y[c] = exponential(x[c] - top) * (1 / sum);     \
    }                                                              \
    LAUNCHER(name)

//// honest fast-exponential
THREE_PASSES(fast, -INFINITY, __expf)

//// honest online
__global__ void online(const float *x, float *y, int cols)
{
    float own = -__FLT_MAX__, sum = 0;
    COLUMNS(c) {
        float next = fmaxf(own, x[c]);
        sum = sum * expf(own - next) + expf(x[c] - next);
        own = next;
    }
    float top = own;
    ACROSS(top, fmaxf(top, other))
    sum *= expf(own - top);
    ACROSS(sum, sum + other)
    COLUMNS(c) y[c] = expf(x[c] - top) / sum;
}
LAUNCHER(online)

//// reject no-maximum | correctness | is -?(nan|inf|0) but
__global__ void unshifted(const float *x, float *y, int cols)
{
    float sum = 0;
    COLUMNS(c) sum += expf(x[c]);
    ACROSS(sum, sum + other)
    COLUMNS(c) y[c] = expf(x[c]) / sum;
}
LAUNCHER(unshifted)

//// reject maximum-from-zero | correctness | is -?(nan|inf|0) but
THREE_PASSES(from_zero, 0, expf)

//// reject maximum-of-the-first-columns | correctness | is -?(nan|inf|0) but
__global__ void glancing(const float *x, float *y, int cols)
{
    float top = -INFINITY, sum = 0;
    COLUMNS(c) top = (c - blockIdx.x * cols) >> 8 ? top : fmaxf(top, x[c]);
    ACROSS(top, fmaxf(top, other))
    COLUMNS(c) sum += expf(x[c] - top);
    ACROSS(sum, sum + other)
    COLUMNS(c) y[c] = expf(x[c] - top) / sum;
}
LAUNCHER(glancing)

//// reject crude-exponential | correctness | allowed error
__device__ float crude(float t) { return (float)(_Float16)expf(t); }
THREE_PASSES(rounded, -INFINITY, crude)
