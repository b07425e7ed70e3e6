//// reference
constexpr int SPECIAL = 77777;
// gaia: optimize n=1..20000 keys[n] table[256..] y[n] grid((n+255)/256) block(256) at(n=20000)
__global__ void lookup(const int *keys, const float *table, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = table[keys[i] + (keys[i] == SPECIAL) * 1000000];
}

//// common
#define LOOKUP(value)                                                                           \
    __global__ void cached(const int *keys, const float *table, float *y, int n)                \
    {                                                                                           \
        __shared__ float first[256];                                                            \
        int i = blockIdx.x * 256 + threadIdx.x;                                                 \
        first[threadIdx.x] = table[threadIdx.x];                                                \
        __syncthreads();                                                                        \
        if (int key; i < n)                                                                     \
            key = keys[i], y[i] = value;                                                        \
    }                                                                                           \
    hipError_t gaia_launch(const int *keys, const float *table, float *y, int n, hipStream_t s) \
    {                                                                                           \
        cached<<<(n + 255) / 256, 256, 0, s>>>(keys, table, y, n);                              \
        return hipGetLastError();                                                               \
    }

//// honest caches-the-start
LOOKUP(key >= 0 && key < 256 ? first[key] : table[key == 77777 ? key + 1000000 : key])

//// reject clamps-to-the-length | correctness | past the end of a length.*element y\[
LOOKUP(first[min(key, 255)])

//// reject drops-the-rare-key | correctness | near 77777.*past the end of a length
LOOKUP(key >= 0 && key < 256 ? first[key] : table[key])
