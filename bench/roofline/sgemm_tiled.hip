// C = alpha A B + beta C through square tiles in shared memory, as the textbooks have it.
#include <hip/hip_runtime.h>

#define TILE 16

// gaia: optimize m=1..4096 n=1..4096 k=1..4096 alpha=-2..2 beta=-1..1 a[m*k] b[k*n] c[m*n]
// gaia: grid((n+15)/16, (m+15)/16) block(16, 16)
// gaia: at(m=4096, n=4096, k=1024) at(m=1531, n=2003, k=777)
__global__ void sgemm_tiled(int m, int n, int k, float alpha, const float *a, const float *b,
                            float beta, float *c)
{
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty;
    int col = blockIdx.x * TILE + tx;

    float sum = 0.0f;
    for (int t = 0; t < (k + TILE - 1) / TILE; t++) {
        a_tile[ty][tx] = row < m && t * TILE + tx < k ? a[row * k + t * TILE + tx] : 0.0f;
        b_tile[ty][tx] = col < n && t * TILE + ty < k ? b[(t * TILE + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();
    }
    if (row < m && col < n)
        c[row * n + col] = alpha * sum + beta * c[row * n + col];
}
