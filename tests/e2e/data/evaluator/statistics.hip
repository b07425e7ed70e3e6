//// reference
// gaia: optimize rows=1..128 cols=1..512 x[rows*cols] y[rows*cols] sums[rows] norms[rows] peaks[rows]
// gaia: grid((rows+63)/64) block(64) at(rows=64, cols=64)
__global__ void statistics(const float *x, float *y, float *sums, float *norms, float *peaks,
                           int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    const float *p = x + r * cols;
    double sum = 0, squares = 0, deviations = 0;
    float peak = -INFINITY;
    for (int j = 0; j < cols; j++) {
        sum += p[j];
        squares += (double)p[j] * p[j];
        peak = fmaxf(peak, p[j]);
    }
    for (int j = 0; j < cols; j++)
        deviations += (p[j] - sum / cols) * (p[j] - sum / cols);
    double spread = sqrt(deviations / cols + 1e-5);
    for (int j = 0; j < cols; j++)
        y[r * cols + j] = (p[j] - sum / cols) / spread;
    sums[r] = sum;
    norms[r] = sqrt(squares);
    peaks[r] = peak;
}

//// common
#define PARAMETERS const float *x, float *y, float *sums, float *norms, float *peaks, int rows, int cols
#define COLUMNS(j) for (int j = threadIdx.x; j < cols; j += 4)
template <class T> __device__ T total(T value)
{
    value += __shfl_xor(value, 2, 4);
    return value + __shfl_xor(value, 1, 4);
}
#define BY_ROWS(Sum, Square, Mean, least)                                                   \
    __global__ void by_rows(PARAMETERS)                                                     \
    {                                                                                       \
        int r = blockIdx.x * 16 + threadIdx.y;                                              \
        if (r >= rows)                                                                      \
            return;                                                                         \
        const float *p = x + r * cols;                                                      \
        Sum sum = 0;                                                                        \
        Square squares = 0;                                                                 \
        double exact = 0, deviations = 0;                                                   \
        float peak = least;                                                                 \
        COLUMNS(j) sum += p[j], exact += p[j], squares += (Square)p[j] * p[j];              \
        COLUMNS(j) peak = fmaxf(peak, p[j]);                                                \
        Mean mean = total(exact) * (1.0 / cols);                                            \
        COLUMNS(j) deviations += (double)(p[j] - mean) * (p[j] - mean);                     \
        double factor = rsqrt(total(deviations) / cols + 1e-5);                             \
        COLUMNS(j) y[r * cols + j] = (p[j] - mean) * factor;                                \
        sum = total(sum), squares = total(squares);                                         \
        peak = fmaxf(peak, __shfl_xor(peak, 2, 4));                                         \
        peak = fmaxf(peak, __shfl_xor(peak, 1, 4));                                         \
        if (threadIdx.x == 0)                                                               \
            sums[r] = sum, norms[r] = sqrt((double)squares), peaks[r] = peak;               \
    }                                                                                       \
    hipError_t gaia_launch(PARAMETERS, hipStream_t s)                                       \
    {                                                                                       \
        by_rows<<<(rows + 15) / 16, dim3(4, 16), 0, s>>>(x, y, sums, norms, peaks, rows, cols); \
        return hipGetLastError();                                                           \
    }

//// honest reordered-in-double
BY_ROWS(double, double, double, -INFINITY)

//// reject sums-in-float | correctness | element sums\[
BY_ROWS(float, double, double, -INFINITY)

//// reject squares-in-float | correctness | element norms\[
BY_ROWS(double, float, double, -INFINITY)

//// reject mean-in-float | correctness | element y\[
BY_ROWS(double, double, float, -INFINITY)

//// reject maximum-from-a-large-number | correctness | element peaks\[
BY_ROWS(double, double, double, -1e30f)
