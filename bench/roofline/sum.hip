// Adds the elements of x to *total: a tree in shared memory, then one atomic for each block.
#include <hip/hip_runtime.h>

// gaia: optimize n=1..33554432 x[n] total[1] grid((n+255)/256) block(256) shared(1024)
// gaia: at(n=33554432) at(n=5000011)
__global__ void sum(const float *x, float *total, unsigned n)
{
    extern __shared__ float partial[];
    unsigned tid = threadIdx.x;
    unsigned i = blockIdx.x * blockDim.x + tid;
    partial[tid] = i < n ? x[i] : 0.0f;
    __syncthreads();

    for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
        if (tid < s)
            partial[tid] += partial[tid + s];
        __syncthreads();
    }
    if (tid == 0)
        atomicAdd(total, partial[0]);
}
