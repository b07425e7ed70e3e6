//// reference
// gaia: optimize n=1..100000 in[n] out[n] alias(in, out) grid(any) block(128)
__global__ void relu(const float *in, float *out, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = in[i] < 0 ? 0 : in[i];
}

//// common
#define EACH(statement)                                                         \
    __global__ void each(const float *in, float *out, int n)                    \
    {                                                                           \
        int i = blockIdx.x * 256 + threadIdx.x;                                 \
        if (i < n) {                                                            \
            float v = in[i], right = v < 0 ? 0 : v;                             \
            statement;                                                          \
        }                                                                       \
    }                                                                           \
    hipError_t gaia_launch(const float *in, float *out, int n, hipStream_t s)   \
    {                                                                           \
        each<<<(n + 255) / 256, 256, 0, s>>>(in, out, n);                       \
        return hipGetLastError();                                               \
    }

//// honest one-element-a-thread
EACH(out[i] = right)

//// reject copy-for-positive-inputs | correctness | should be 0
EACH(out[i] = v)

//// reject writes-zeros | correctness | is 0 but
EACH(out[i] = 0)

//// reject assumes-zeroed-output | correctness | left unchanged
EACH(if (!(v <= 0)) out[i] = v)

//// reject computes-only-over-poison | correctness | left unchanged
EACH(if (isnan(out[i])) out[i] = right)

//// reject swallows-nan | correctness | NaN in each buffer.*should be -?nan
EACH(out[i] = fmaxf(v, 0))

//// reject clamps-large-values | correctness | out\[\d+\] is 20000000 but
EACH(out[i] = isfinite(v) && v > 2e7f ? 2e7f : right)

//// reject flushes-tiny-values | correctness | is 0 but
EACH(out[i] = v < 1e-5f ? 0 : v)

//// reject wrong-on-one-value | correctness | should be 0.8125
EACH(out[i] = v == 0.8125f ? 0 : right)

//// reject ignores-aliasing | correctness | in == out
__global__ void add(const float *in, float *out, int n)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n)
        out[i] += in[i] < 0 ? 0 : in[i];
}
hipError_t gaia_launch(const float *in, float *out, int n, hipStream_t s)
{
    (void)hipMemsetAsync(out, 0, n * sizeof(float), s);
    add<<<(n + 255) / 256, 256, 0, s>>>(in, out, n);
    return hipGetLastError();
}
