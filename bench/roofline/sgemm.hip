// C = A B for row-major matrices, with a thread for each element of C.
#include <hip/hip_runtime.h>

// gaia: optimize M=1..4096 N=1..4096 K=1..4096 A[M*K] B[K*N] C[M*N]
// gaia: grid((N+15)/16, (M+15)/16) block(16, 16)
// gaia: at(M=4096, N=4096, K=4096) at(M=2003, N=1531, K=1001)
__global__ void sgemm(const float *A, const float *B, float *C, int M, int N, int K)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < M && col < N) {
        float acc = 0.0f;
        for (int k = 0; k < K; k++)
            acc += A[row * K + k] * B[k * N + col];
        C[row * N + col] = acc;
    }
}
