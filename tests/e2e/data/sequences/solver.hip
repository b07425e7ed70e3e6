// Usage: solver ROWS STEPS; conjugate gradients on a banded matrix, with a launch for each operation.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <vector>

__global__ void spmv(const int *starts, const int *columns, const float *values, const float *x, float *y, int n)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n)
        return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}

__global__ void clear(float *result)
{
    *result = 0;
}

__global__ void dot(const float *x, const float *y, float *result, int n)
{
    __shared__ float parts[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    parts[threadIdx.x] = i < n ? x[i] * y[i] : 0;
    for (int step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step)
            parts[threadIdx.x] += parts[threadIdx.x + step];
    }
    if (threadIdx.x == 0)
        atomicAdd(result, parts[0]);
}

__global__ void axpy(float sign, const float *above, const float *below, const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += sign * *above / *below * x[i];
}

__global__ void xpay(const float *above, const float *below, const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i] + *above / *below * y[i];
}

static void iterate(int steps, int n, int *starts, int *columns, float *values, float *x, float *r, float *p,
                    float *q, float *before, float *after, float *curvature)
{
    int blocks = (n + 255) / 256;
    for (int step = 0; step < steps; step++) {
        spmv<<<blocks, 256>>>(starts, columns, values, p, q, n);
        clear<<<1, 1>>>(curvature);
        dot<<<blocks, 256>>>(p, q, curvature, n);
        axpy<<<blocks, 256>>>(1, before, curvature, p, x, n);
        axpy<<<blocks, 256>>>(-1, before, curvature, q, r, n);
        clear<<<1, 1>>>(after);
        dot<<<blocks, 256>>>(r, r, after, n);
        xpay<<<blocks, 256>>>(after, before, r, p, n);
        std::swap(before, after);
    }
}

template <class T> static T *upload(const std::vector<T> &host)
{
    T *device;
    if (hipMalloc(&device, host.size() * sizeof(T)) || hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyDefault))
        exit(2);
    return device;
}

int main(int, char **argv)
{
    int n = atoi(argv[1]), steps = atoi(argv[2]);
    std::vector<int> host_starts{0}, host_columns;
    std::vector<float> host_values, b(n), solution(n);
    float squares = 0;
    for (int i = 0; i < n; i++) {
        for (int j = std::max(i - 3, 0); j <= std::min(i + 3, n - 1); j++)
            host_columns.push_back(j), host_values.push_back(i == j ? 40 : -1);
        host_starts.push_back(host_columns.size());
        b[i] = i % 5 - 1, squares += b[i] * b[i];
    }
    int *starts = upload(host_starts), *columns = upload(host_columns);
    float *values = upload(host_values), *x = upload(solution), *r = upload(b), *p = upload(b), *q = upload(b);
    float *before = upload<float>({squares}), *after = upload<float>({0}), *curvature = upload<float>({0});
    iterate(steps, n, starts, columns, values, x, r, p, q, before, after, curvature);
    if (hipMemcpy(solution.data(), x, n * sizeof(float), hipMemcpyDefault))
        return 2;
    double worst = 0;
    for (int i = 0; i < n; i++) {
        double rest = b[i];
        for (int k = host_starts[i]; k < host_starts[i + 1]; k++)
            rest -= host_values[k] * solution[host_columns[k]];
        worst = fabs(rest) <= worst ? worst : fabs(rest);
    }
    printf("the largest residual is %.2g\n", worst);
    return !(worst < 1e-2);
}
