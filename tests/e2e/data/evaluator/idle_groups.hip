//// reference
// gaia: optimize groups=1..4096 x[groups*4096] y[groups*4096] grid(groups) block(64) at(groups=4096)
// Its later workgroups have nothing to do, and the others pass over their outputs three times.
__global__ void idle_groups(const float *x, float *y, int groups)
{
    int first = blockIdx.x * 4096, end = min(first + 4096, 1 << 21);
    for (int i = first + threadIdx.x; i < end; i += 64)
        y[i] = x[i] + 1;
    for (int pass = 0; pass < 2; pass++)
        for (int i = first + threadIdx.x; i < end; i += 64)
            ((volatile float *)y)[i] = y[i] * 2;
}

//// common
#define ONE_PASS(limit)                                                                        \
    __global__ void once(const float *x, float *y, int end)                                    \
    {                                                                                          \
        for (int i = blockIdx.x * 4096 + threadIdx.x, k = 0; k < 16 && i < end; k++, i += 256) \
            y[i] = (x[i] + 1) * 4;                                                             \
    }                                                                                          \
    hipError_t gaia_launch(const float *x, float *y, int groups, hipStream_t s)                \
    {                                                                                          \
        int working = min(groups, limit);                                                      \
        once<<<working, 256, 0, s>>>(x, y, working * 4096);                                    \
        return hipGetLastError();                                                              \
    }

//// honest writes-once
ONE_PASS(512)

//// reject idles-too-soon | correctness | element y\[
ONE_PASS(400)
