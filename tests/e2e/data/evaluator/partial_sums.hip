//// reference
// gaia: optimize n=1..100000 x[n] partials[grid.x] sum(partials) work[n] scratch(work)
// gaia: grid(16) block(64)
__global__ void sum_of_squares(const float *x, float *work, float *partials, int n)
{
    __shared__ float parts[64];
    parts[threadIdx.x] = 0;
    for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64) {
        work[i] = x[i] * x[i];
        parts[threadIdx.x] += work[i];
    }
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (int t = 1; t < 64; t++)
        parts[0] += parts[t];
    partials[blockIdx.x] = parts[0];
}

//// common
__global__ void chunks(const float *x, float *partials, int n)
{
    int length = (n + gridDim.x - 1) / gridDim.x, end = min(n, (int)(blockIdx.x + 1) * length);
    float sum = 0;
    for (int i = blockIdx.x * length + threadIdx.x; i < end; i += 32)
        sum += x[i] * x[i];
    for (int step = 16; step > 0; step /= 2)
        sum += __shfl_down(sum, step, 32);
    if (threadIdx.x == 0)
        partials[blockIdx.x] = sum;
}
#define LAUNCHER(groups)                                                                    \
    hipError_t gaia_launch(const float *x, float *, float *partials, int n, hipStream_t s)  \
    {                                                                                       \
        chunks<<<groups, 32, 0, s>>>(x, partials, n);                                       \
        return hipGetLastError();                                                           \
    }

//// honest other-partials-and-no-scratch
LAUNCHER(16)

//// reject leaves-stale-partials | correctness | the sum of partials
LAUNCHER(8)
