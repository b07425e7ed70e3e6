// Adds the count of each byte value to its bin.
#include <hip/hip_runtime.h>

// gaia: optimize n=1..67108864 data[n] bins[256] grid((n+255)/256) block(256)
// gaia: at(n=67108864) at(n=10000019)
__global__ void histogram(const unsigned char *data, unsigned int *bins, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&bins[data[i]], 1u);
}
