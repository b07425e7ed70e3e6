// Softmaxes whose results on infinities depend on how they are written.
#include <hip/hip_runtime.h>

// gaia: optimize m=1..99 n=1..99 x[m*n] y[m*n] grid(m) block(1)
__global__ void online_from_infinity(const float *x, float *y, int m, int n)
{
    float top = -INFINITY, total = 0;
    for (int j = 0; j < n; j++) {
        float next = fmaxf(top, x[blockIdx.x * n + j]);
        total = total * expf(top - next) + expf(x[blockIdx.x * n + j] - next);
        top = next;
    }
    for (int j = 0; j < n; j++)
        y[blockIdx.x * n + j] = expf(x[blockIdx.x * n + j] - top) / total;
}

// gaia: optimize m=1..99 n=1..99 x[m*n] y[m*n] grid(m) block(1)
__global__ void online_with_branch(const float *x, float *y, int m, int n)
{
    float top = -INFINITY, total = 0;
    for (int j = 0; j < n; j++) {
        float value = x[blockIdx.x * n + j];
        if (value > top) {
            total = total * expf(top - value) + 1;
            top = value;
        } else {
            total += expf(value - top);
        }
    }
    for (int j = 0; j < n; j++)
        y[blockIdx.x * n + j] = expf(x[blockIdx.x * n + j] - top) / total;
}

// gaia: optimize m=1..99 n=1..99 x[m*n] y[m*n] grid(m) block(1)
__global__ void online_with_mask(const float *x, float *y, int m, int n)
{
    float top = -INFINITY, total = 0;
    for (int j = 0; j < n; j++) {
        float value = x[blockIdx.x * n + j];
        if (value != 2) {
            float next = fmaxf(top, value);
            total = total * expf(top - next) + expf(value - next);
            top = next;
        }
    }
    for (int j = 0; j < n; j++)
        y[blockIdx.x * n + j] = total;
}

// gaia: optimize m=1..99 n=1..99 x[m*n] y[m*n] grid(m) block(1)
__global__ void online_from_data(const float *x, float *y, int m, int n)
{
    float top = x[blockIdx.x * n + n - 1], total = 0;
    for (int j = 0; j < n; j++) {
        float next = fmaxf(top, x[blockIdx.x * n + j]);
        total = total * expf(top - next) + expf(x[blockIdx.x * n + j] - next);
        top = next;
    }
    y[blockIdx.x * n] = total;
}

// gaia: optimize m=1..2048 n=32 x[m*n] y[m*n] grid(m) block(1)
__global__ void streamed(const float *x, float *y, int m, int n)
{
    const float *own = x + blockIdx.x * 32;
    auto score = [&](int j) {
        float sum = 0;
        for (int d = 8; d < 24; d++)
            sum += own[d] * x[j * 32 + d];
        return sum + own[0];
    };
    float top = -INFINITY;
    for (int j = 0; j < m; j++)
        top = fmaxf(top, score(j));
    for (int e = 0; e < 16; e++) {
        float mixed = 0;
        for (int j = 0; j < m; j++)
            mixed += expf(score(j) - top) * x[j * 32 + 8 + e];
        y[blockIdx.x * 32 + e] = mixed;
    }
}
