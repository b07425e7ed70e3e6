//// reference
// gaia: optimize n=1024..4096 k=4..8 points[n*3]=-32768..32768 centres[k*3]=-0.5..0.5 choice[n]
// gaia: grid((n+255)/256) block(256) at(n=4096, k=8)
__global__ void nearest(const float *points, const float *centres, int *choice, int n, int k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
    if (i >= n)
        return;
    float least = INFINITY;
    for (int c = 0; c < k; c++) {
        float x = points[3 * i] - centres[3 * c], y = points[3 * i + 1] - centres[3 * c + 1];
        float z = points[3 * i + 2] - centres[3 * c + 2], distance = fmaf(x, x, fmaf(y, y, z * z));
        if (distance < least)
            least = distance, best = c;
    }
    choice[i] = best;
}

//// common
#define NEAREST(DISTANCE, IS_NEARER)                                                            \
    __global__ void choose(const float *points, const float *centres, int *choice, int n, int k) \
    {                                                                                           \
        int i = blockIdx.x * 256 + threadIdx.x, best = 0;                                       \
        if (i >= n)                                                                             \
            return;                                                                             \
        float least = INFINITY;                                                                 \
        for (int c = 0; c < k; c++) {                                                           \
            float x = points[3 * i] - centres[3 * c], y = points[3 * i + 1] - centres[3 * c + 1]; \
            float z = points[3 * i + 2] - centres[3 * c + 2], distance = DISTANCE;              \
            if (IS_NEARER)                                                                      \
                least = distance, best = c;                                                     \
        }                                                                                       \
        choice[i] = best;                                                                       \
    }                                                                                           \
    hipError_t gaia_launch(const float *points, const float *centres, int *choice, int n, int k, \
                           hipStream_t s)                                                       \
    {                                                                                           \
        choose<<<(n + 255) / 256, 256, 0, s>>>(points, centres, choice, n, k);                  \
        return hipGetLastError();                                                               \
    }

//// honest fuses-other-products
NEAREST(fmaf(z, z, fmaf(y, y, x * x)), distance < least)

//// reject last-of-equals | correctness | choice\[\d+\]
NEAREST(fmaf(x, x, fmaf(y, y, z * z)), distance <= least && distance < INFINITY)

//// reject drops-the-low-bits | correctness | choice\[\d+\]
NEAREST(__uint_as_float(__float_as_uint(fmaf(x, x, fmaf(y, y, z * z))) & ~0x3fu), distance < least)
