// y = A x for a matrix in compressed sparse rows, with a thread for each row.
#include <hip/hip_runtime.h>

// gaia: optimize rows=1..262144 cols=1..262144 nnz=1..8388608 row_start[rows+1]
// gaia: offsets(row_start, nnz) column[nnz]=0..cols-1 value[nnz] x[cols] y[rows]
// gaia: grid((rows+255)/256) block(256)
// gaia: at(rows=262144, cols=262144, nnz=8388608) at(rows=100003, cols=70001, nnz=1300021)
__global__ void spmv(int rows, const int *row_start, const int *column, const float *value,
                     const float *x, float *y)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        float sum = 0.0f;
        for (int p = row_start[row]; p < row_start[row + 1]; p++)
            sum += value[p] * x[column[p]];
        y[row] = sum;
    }
}
