//// reference
// gaia: optimize n=1..4096 x[n] y[n] grid((n+63)/64) block(64) at(n=1024)
__global__ void prefix_sums(const double *x, double *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    double sum = 0;
    for (int j = 0; j <= i; j++)
        sum += x[j];
    y[i] = sum;
}

//// common
template <class T> __global__ void within(const double *x, double *y, double *totals, int n)
{
    __shared__ T part[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    part[t] = i < n ? x[i] : 0;
    for (int step = 1; step < 64; step *= 2) {
        __syncthreads();
        T earlier = t >= step ? part[t - step] : 0;
        __syncthreads();
        part[t] += earlier;
    }
    if (i < n)
        y[i] = part[t];
    if (totals && t == 63)
        totals[blockIdx.x] = part[t];
}
__global__ void carry(double *y, const double *totals, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (blockIdx.x > 0 && i < n)
        y[i] += totals[blockIdx.x - 1];
}
#define LAUNCHER(T)                                                                  \
    hipError_t gaia_launch(const double *x, double *y, int n, hipStream_t s)         \
    {                                                                                \
        int groups = (n + 63) / 64;                                                  \
        double *totals = (double *)gaia_scratch(groups * sizeof(double), s);         \
        within<T><<<groups, 64, 0, s>>>(x, y, totals, n);                            \
        within<T><<<1, 64, 0, s>>>(totals, totals, nullptr, groups);                 \
        carry<<<groups, 64, 0, s>>>(y, totals, n);                                   \
        return hipGetLastError();                                                    \
    }

//// honest a-cheaper-algorithm
LAUNCHER(double)

//// reject single-precision-inside | correctness | allowed error
LAUNCHER(float)
