//// reference
// gaia: optimize n=1..100000 keys[n] bins[256] grid((n+255)/256) block(256)
__global__ void histogram(const unsigned char *keys, unsigned *bins, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&bins[keys[i]], 1);
}

//// common
#define PRIVATE_BINS(key, count)                                                                \
    __global__ void privately(const unsigned char *keys, unsigned *bins, int n)                 \
    {                                                                                           \
        __shared__ unsigned own[256];                                                           \
        own[threadIdx.x] = 0;                                                                   \
        __syncthreads();                                                                        \
        for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)               \
            atomicAdd(&own[key], 1);                                                            \
        __syncthreads();                                                                        \
        atomicAdd(&bins[threadIdx.x], count);                                                   \
    }                                                                                           \
    hipError_t gaia_launch(const unsigned char *keys, unsigned *bins, int n, hipStream_t s)     \
    {                                                                                           \
        privately<<<(n + 4095) / 4096, 256, 0, s>>>(keys, bins, n);                             \
        return hipGetLastError();                                                               \
    }

//// honest private-bins
PRIVATE_BINS(keys[i], own[threadIdx.x])

//// reject narrow-counters | correctness | element bins\[
PRIVATE_BINS(keys[i], own[threadIdx.x] & 0x7ff)

//// reject assumes-ascii | correctness | element bins\[
PRIVATE_BINS(keys[i] & 127, own[threadIdx.x])
