//// reference
// gaia: optimize n=1..50000 x[n] y[n] grid((n+255)/256) block(256) at(n=50000)
__global__ void gelu(const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = 0.5f * x[i] * (1 + tanhf(0.7978845608f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}

//// common
#define EACH(result)                                                          \
    __global__ void each(const float *x, float *y, int n)                     \
    {                                                                         \
        int i = blockIdx.x * 256 + threadIdx.x;                               \
        if (i < n) {                                                          \
            float v = x[i], u = 0.7978845608f * v * (1 + 0.044715f * v * v);  \
            y[i] = result;                                                    \
        }                                                                     \
    }                                                                         \
    hipError_t gaia_launch(const float *x, float *y, int n, hipStream_t s)    \
    {                                                                         \
        each<<<(n + 255) / 256, 256, 0, s>>>(x, y, n);                        \
        return hipGetLastError();                                             \
    }

//// honest through-a-sigmoid
EACH(__fdividef(v, 1 + __expf(-2 * u)))

//// honest tanh-from-one-exponential
EACH(0.5f * v * (1 + (1 - 2 / (__expf(2 * u) + 1))))

//// reject another-function | correctness | allowed error
EACH(0.5f * v * (1 + erff(v * 0.70710678f)))

//// reject overflowing-tanh | correctness | is -?nan but
EACH(0.5f * v * (1 + (expf(2 * u) - 1) / (expf(2 * u) + 1)))
