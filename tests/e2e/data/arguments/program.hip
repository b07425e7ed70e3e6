// Kernels with more than plain arguments. Usage: app [nan | negative | overlap]
#include <hip/hip_runtime.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstring>

constexpr int N = 256;

template <class T> T *make(int count)
{
    T *memory = nullptr;
    (void)hipMallocManaged(&memory, count * sizeof(T));
    return memory;
}

struct View {
    float *data;
    int stride;
    __device__ float &operator()(int i, int j) const { return data[i * stride + j]; }
};

template <class Body> __global__ void for_each(int count, Body body)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < count)
        body(i);
}

template <class Body> void parallel_for(const char *, int count, Body body)
{
    for_each<<<(count + 63) / 64, 64>>>(count, body);
}

static __constant__ float gains[2];

static void weigh(View x, void *totals, int columns)
{
    parallel_for("weighing", N, [=] __device__(auto row) {
        float sum = 0;
        for (int j = 0; j < columns; j++)
            sum += gains[row % 2] * x(row, j);
        static_cast<float *>(totals)[row] = sum;
    });
}

__device__ int halves;

// gaia: optimize n=1..512 rows[n] rows_targets[n]=0..9 to.data[n*n] to.stride=n
// gaia: grid((n+63)/64, n) block(64) at(n=512)
__global__ void gather(const float *const *rows, View to, int n)
{
    int r = blockIdx.x * 64 + threadIdx.x, c = blockIdx.y;
    if (r >= n)
        return;
    float value = rows[r][c];
    assert(!(value < 0));
    if (value != value)
        printf("%s: NaN in row %d\n", __func__, r);
    if (r == c && value == 0.5f)
        atomicAdd(&halves, 1);
    to(r, c) = value;
}

// No two links have the same `to`, which random integers would not keep.
struct Link {
    float weight;
    int to;
};

// gaia: optimize
__global__ void push(const Link *links, const float *x, float *y)
{
    int r = blockIdx.x * 64 + threadIdx.x, c = blockIdx.y;
    y[c + links[r].to * N] += links[r].weight * x[r * N + c];
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    float *x = make<float>(N * N), *y = make<float>(N * N), *z = make<float>(N * N);
    float *totals = strcmp(mode, "overlap") ? make<float>(N) : x + N * N - N, **rows = make<float *>(N);
    Link *links = make<Link>(N);
    for (int i = 0; i < N * N; i++)
        x[i] = z[i] = i % 7 * 0.5f;
    for (int i = 0; i < N; i++) {
        rows[i] = x + (N - 1 - i) * N;
        links[i] = {float(i % 3), i * 7 % N};
    }
    x[0] = !strcmp(mode, "nan") ? NAN : !strcmp(mode, "negative") ? -1 : 0;
    const float given[] = {2, 3};
    int counted = 0;
    (void)hipMemcpyToSymbol(HIP_SYMBOL(gains), given, sizeof given);
    gather<<<dim3(N / 64, N), 64>>>(rows, View{y, N}, N);
    push<<<dim3(N / 64, N), 64>>>(links, x, z);
    weigh(View{x, N}, totals, N);
    if (hipDeviceSynchronize() || hipMemcpyFromSymbol(&counted, HIP_SYMBOL(halves), sizeof counted))
        return 2;
    double sum = 0;
    for (int i = 0; i < N * N; i++)
        sum += (y[i] + 2 * z[i] + totals[i % N]) * (i % 11);
    printf("%d halves, %.1f\n", counted, sum);
}
