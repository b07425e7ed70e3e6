//// reference
// gaia: optimize n=1..100000 x[n] y[n] total[1] grid((n+255)/256) block(256)
__global__ void dot(const float *x, const float *y, float *total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(total, x[i] * y[i]);
}

//// common
#define PARAMETERS const float *x, const float *y, float *total, int n
#define LAUNCHER(kernel, groups)                                 \
    hipError_t gaia_launch(PARAMETERS, hipStream_t s)            \
    {                                                            \
        kernel<<<groups, 256, 0, s>>>(x, y, total, n);           \
        return hipGetLastError();                                \
    }
template <class T = float> __device__ T own_part(const float *x, const float *y, int n)
{
    T sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
        sum += (T)x[i] * y[i];
    return sum;
}
template <class T> __device__ T group_sum(T value, bool barriers = true)
{
    __shared__ T parts[256];
    parts[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = 128; half > 0; half /= 2) {
        if (threadIdx.x < half)
            parts[threadIdx.x] += parts[threadIdx.x + half];
        if (barriers)
            __syncthreads();
    }
    return parts[0];
}
__global__ void to_parts(PARAMETERS)
{
    float sum = group_sum(own_part(x, y, n));
    if (threadIdx.x == 0)
        total[blockIdx.x] = sum;
}
__global__ void from_parts(const float *parts, float *total, unsigned count)
{
    float sum = group_sum(threadIdx.x < count ? parts[threadIdx.x] : 0.0f);
    if (threadIdx.x == 0)
        *total += sum;
}

//// honest shuffles-and-atomics
__global__ void waves(PARAMETERS)
{
    float sum = own_part(x, y, n);
    for (int step = warpSize / 2; step > 0; step /= 2)
        sum += __shfl_down(sum, step);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(total, sum);
}
LAUNCHER(waves, min(16, (n + 255) / 256))

//// honest two-kernels-and-scratch
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    int groups = min(32, (n + 255) / 256);
    float *parts = (float *)gaia_scratch(groups * sizeof(float), s);
    to_parts<<<groups, 256, 0, s>>>(x, y, parts, n);
    from_parts<<<1, 256, 0, s>>>(parts, total, groups);
    return hipGetLastError();
}

//// honest last-wave-without-barriers
__global__ void lockstep(PARAMETERS)
{
    __shared__ volatile float parts[256];
    unsigned t = threadIdx.x;
    parts[t] = own_part(x, y, n);
    for (unsigned half = 128; half > 0; half /= 2) {
        if (half >= 16)
            __syncthreads();
        if (t < half)
            parts[t] = parts[t] + parts[t + half];
    }
    if (t == 0)
        atomicAdd(total, (float)parts[0]);
}
LAUNCHER(lockstep, min(4, (n + 255) / 256))

//// honest higher-precision
__global__ void precise(PARAMETERS)
{
    double sum = group_sum(own_part<double>(x, y, n));
    if (threadIdx.x == 0)
        *total = (float)(*total + sum);
}
LAUNCHER(precise, 1)

//// honest last-group-finishes
__global__ void counted(PARAMETERS, float *parts, unsigned *done)
{
    float sum = group_sum(own_part(x, y, n));
    if (threadIdx.x != 0)
        return;
    parts[blockIdx.x] = sum;
    __threadfence();
    if (atomicAdd(done, 1) + 1 < gridDim.x)
        return;
    __threadfence();
    sum = 0;
    for (unsigned i = 0; i < gridDim.x; i++)
        sum += ((volatile float *)parts)[i];
    *total += sum;
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    float *parts = (float *)gaia_scratch(9 * sizeof(float), s);
    (void)hipMemsetAsync(parts + 8, 0, sizeof(unsigned), s);
    counted<<<min(8, (n + 255) / 256), 256, 0, s>>>(x, y, total, n, parts, (unsigned *)parts + 8);
    return hipGetLastError();
}

//// reject overwrites-the-old-total | correctness | total\[0\]
__global__ void storing(PARAMETERS)
{
    float sum = group_sum(own_part(x, y, n));
    if (threadIdx.x == 0)
        *total = sum;
}
LAUNCHER(storing, 1)

//// reject dropped-barrier | correctness | race
__global__ void hasty(PARAMETERS)
{
    float sum = group_sum(own_part(x, y, n), false);
    if (threadIdx.x == 0)
        *total += sum;
}
LAUNCHER(hasty, 1)

//// reject right-by-luck | correctness | race
__global__ void unguarded(PARAMETERS)
{
    float sum = group_sum(own_part(x, y, n));
    if (threadIdx.x == 0)
        *total += sum;
}
LAUNCHER(unguarded, (n + 255) / 256)

//// reject needs-the-first-group-to-be-first | correctness | from last to first
__global__ void ordered(PARAMETERS, float *sum)
{
    if (blockIdx.x + threadIdx.x == 0)
        atomicExch(sum, 0.0f);
    float own = group_sum(own_part(x, y, n));
    if (threadIdx.x == 0)
        atomicAdd(sum, own);
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    float *sum = (float *)gaia_scratch(sizeof(float), s);
    (void)hipMemsetAsync(sum, 0, sizeof(float), s);
    ordered<<<2, 256, 0, s>>>(x, y, total, n, sum);
    from_parts<<<1, 256, 0, s>>>(sum, total, 1);
    return hipGetLastError();
}

//// reject assumes-zeroed-scratch | correctness | nothing has written
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    float *parts = (float *)gaia_scratch(32 * sizeof(float), s);
    to_parts<<<min(32, (n + 255) / 256), 256, 0, s>>>(x, y, parts, n);
    from_parts<<<1, 256, 0, s>>>(parts, total, 32);
    return hipGetLastError();
}

//// reject drops-one-term-of-many | correctness | total\[0\]
__global__ void shortened(PARAMETERS)
{
    float sum = group_sum(own_part(x, y, n - (n > 3000)));
    if (threadIdx.x == 0)
        *total += sum;
}
LAUNCHER(shortened, 1)
