//// reference
struct Best { float value; int index; };
// gaia: optimize rows=1..256 cols=1..512 x[rows*cols] best[rows] exact(best)
// gaia: grid((rows+63)/64) block(64) at(rows=128, cols=256)
__global__ void argmax(const float *x, Best *best, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    Best found = {x[r * cols], 0};
    for (int c = 1; c < cols; c++)
        if (x[r * cols + c] > found.value)
            found = {x[r * cols + c], c};
    best[r] = found;
}

//// common
struct Best { float value; int index; };
#define BY_LANES(wins_a_tie)                                                                  \
    __device__ Best better(Best a, Best b)                                                    \
    {                                                                                         \
        return b.value > a.value || (b.value == a.value && (wins_a_tie)) ? b : a;             \
    }                                                                                         \
    __global__ void by_lanes(const float *x, Best *best, int cols)                            \
    {                                                                                         \
        x += blockIdx.x * cols;                                                               \
        Best found = {x[0], 0};                                                               \
        for (int c = threadIdx.x; c < cols; c += 16)                                          \
            found = better(found, {x[c], c});                                                 \
        for (int step = 8; step > 0; step /= 2)                                               \
            found = better(found, {__shfl_down(found.value, step, 16), __shfl_down(found.index, step, 16)}); \
        if (threadIdx.x == 0)                                                                 \
            best[blockIdx.x] = found;                                                         \
    }                                                                                         \
    hipError_t gaia_launch(const float *x, Best *best, int rows, int cols, hipStream_t s)     \
    {                                                                                         \
        by_lanes<<<rows, 16, 0, s>>>(x, best, cols);                                          \
        return hipGetLastError();                                                             \
    }

//// honest first-of-equals
BY_LANES(b.index < a.index)

//// reject any-of-equals | correctness | best\[\d+\]\.index
BY_LANES(false)
