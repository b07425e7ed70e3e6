//// reference
// gaia: optimize rows=1..2000 cols=1..2000 nnz=0..20000 start[rows+1] offsets(start, nnz)
// gaia: column[nnz]=0..cols-1 value[nnz] x[cols] y[rows] grid((rows+127)/128) block(128)
__global__ void spmv(int rows, const int *start, const int *column, const float *value,
                     const float *x, float *y)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    float sum = 0;
    for (int p = start[r]; p < start[r + 1]; p++)
        sum += value[p] * x[column[p]];
    y[r] = sum;
}

//// common
#define BY_LANES(lanes, first, end, condition)                                                       \
    __global__ void lanes_a_row(int rows, const int *start, const int *column, const float *value,   \
                                const float *x, float *y)                                            \
    {                                                                                                \
        int r = (blockIdx.x * 64 + threadIdx.x) / lanes, lane = threadIdx.x % lanes;                 \
        if (r >= rows)                                                                               \
            return;                                                                                  \
        float sum = 0;                                                                               \
        for (int p = (first) + lane; p < (end); p += lanes)                                          \
            sum += value[p] * x[column[p]];                                                          \
        for (int step = lanes / 2; step > 0; step /= 2)                                              \
            sum += __shfl_down(sum, step, lanes);                                                    \
        if (lane == 0 && (condition))                                                                \
            y[r] = sum;                                                                              \
    }                                                                                                \
    hipError_t gaia_launch(int rows, const int *start, const int *column, const float *value,        \
                           const float *x, float *y, hipStream_t s)                                  \
    {                                                                                                \
        lanes_a_row<<<(rows * lanes + 63) / 64, 64, 0, s>>>(rows, start, column, value, x, y);       \
        return hipGetLastError();                                                                    \
    }

//// honest eight-lanes-a-row
BY_LANES(8, start[r], start[r + 1], true)

//// reject assumes-even-rows | correctness | element y\[
BY_LANES(8, r * (start[rows] / rows), (r + 1) * (start[rows] / rows), true)

//// reject caps-long-rows | correctness | element y\[
BY_LANES(8, start[r], min(start[r + 1], start[r] + 1024), true)

//// reject skips-empty-rows | correctness | left unchanged
BY_LANES(8, start[r], start[r + 1], start[r + 1] > start[r])
