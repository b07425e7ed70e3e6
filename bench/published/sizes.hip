// Plain kernels over a range of sizes, from bound by the launch to bound by memory.
#include "harness.h"

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void add(float *__restrict__ sum, const float *a, const float *b, unsigned n)
{
    if (THREAD < n)
        sum[THREAD] = a[THREAD] + b[THREAD];
}

__global__ void rectify(float *out, const float *in, unsigned n)
{
    if (THREAD < n)
        out[THREAD] = fmaxf(in[THREAD], 0);
}

__global__ void filter(float *out, const float *in, const float *past, const float *taps,
                       unsigned count)
{
    float sum = 0;
    for (unsigned age = 0; age < count; age++)
        sum += taps[age] * (THREAD >= age ? in[THREAD - age] : past[count + THREAD - age]);
    out[THREAD] = sum;
}

__global__ void convolve(int *out, const unsigned *in, const float *mask, unsigned side,
                         unsigned span)
{
    unsigned left = THREAD % side, top = THREAD / side, weight = 0;
    float sum = 0.5f;
    for (unsigned y = top; y < top + span; y++) {
        for (unsigned x = left; x < left + span; x++)
            sum += in[y * (side + span - 1) + x] * mask[weight++];
    }
    out[THREAD] = sum;
}

// The result is kept in memory throughout, since it may overlap the inputs.
template <bool TRANSPOSED> __global__ void apply(float *y, const float *a, const float *x, int n)
{
    int i = THREAD;
    for (int j = 0; i < n && j < n; j++)
        y[i] += a[TRANSPOSED ? j * n + i : i * n + j] * x[j];
}

__global__ void relax(unsigned *distance, unsigned *via, unsigned n, unsigned middle)
{
    unsigned to = THREAD, from = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned detour = distance[from * n + middle] + distance[middle * n + to];
    if (detour < distance[from * n + to]) {
        distance[from * n + to] = detour;
        via[from * n + to] = middle;
    }
}

// Gives each case arrays of its own size.
template <class Launch> void run(const char *name, unsigned size, size_t count, Launch launch)
{
    float *a = device_array<float>(count), *b = device_array<float>(count),
          *c = device_array<float>(count);
    report(name + (" " + std::to_string(size)), [&] { launch(a, b, c); });
    for (float *array : {a, b, c})
        require(hipFree(array));
}

#define ARRAYS [&](float *a, float *b, float *c)

int main()
{
    float *small = device_array<float>(128);
    for (unsigned n : {1u << 12, 1u << 20, 1u << 22, 1u << 24, 1u << 26}) {
        run("add", n, n, ARRAYS { add<<<n / 256, 256>>>(a, b, c, n); });
        run("rectify", n, n, ARRAYS { rectify<<<n / 256, 256>>>(a, b, n); });
    }
    for (unsigned taps : {16, 64}) {
        for (unsigned n : {4096, 262144})
            run(taps == 16 ? "filter 16" : "filter 64", n, n,
                ARRAYS { filter<<<n / 256, 256>>>(a, b, c, small, taps); });
    }
    for (unsigned span : {3, 9}) {
        for (unsigned n : {256, 1024, 4096})
            run(span == 3 ? "convolve 3" : "convolve 9", n, (n + span) * (n + span), ARRAYS {
                convolve<<<n * n / 64, 64>>>((int *)a, (unsigned *)b, small, n, span);
            });
    }
    for (unsigned n : {256, 1024, 4096}) {
        run("atax", n, n * n, ARRAYS {
            apply<false><<<n / 256, 256>>>(b, a, c, n);
            apply<true><<<n / 256, 256>>>(c, a, b, n);
        });
        run("relax", n, n * n, ARRAYS {
            relax<<<dim3(n / 8, n / 8), dim3(8, 8)>>>((unsigned *)a, (unsigned *)b, n, n / 2);
        });
    }
}
