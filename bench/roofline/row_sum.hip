// The sum of each row, with a thread for each.
#include <hip/hip_runtime.h>

// gaia: optimize rows=1..16384 cols=1..2048 matrix[rows*cols] sums[rows]
// gaia: grid((rows+127)/128) block(128) at(rows=16384, cols=1024) at(rows=5003, cols=1531)
__global__ void row_sum(const float *matrix, float *sums, int rows, int cols)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    const float *p = matrix + (size_t)row * cols;
    float total = 0;
    for (int c = 0; c < cols; ++c)
        total += p[c];
    sums[row] = total;
}
