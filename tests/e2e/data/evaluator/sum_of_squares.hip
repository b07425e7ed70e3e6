//// reference
// gaia: optimize n=1..2000000 x[n] total[1] grid((n+255)/256) block(256) at(n=2000000)
__global__ void sum_of_squares(const float *x, float *total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(total, x[i] * x[i]);
}

//// common

//// honest more-accurate-than-the-reference
__global__ void by_waves(const float *x, float *total, int n)
{
    float sum = 0;
    for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64)
        sum += x[i] * x[i];
    for (int step = 16; step > 0; step /= 2)
        sum += __shfl_down(sum, step, 32);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, sum);
}
hipError_t gaia_launch(const float *x, float *total, int n, hipStream_t s)
{
    by_waves<<<min(256, (n + 63) / 64), 64, 0, s>>>(x, total, n);
    return hipGetLastError();
}
