// The tanh form of GELU, in a grid-stride loop.
#include <hip/hip_runtime.h>

__device__ inline float gelu_of(float x)
{
    const float sqrt_2_over_pi = 0.7978845608f;
    return 0.5f * x * (1.0f + tanhf(sqrt_2_over_pi * (x + 0.044715f * x * x * x)));
}

// gaia: optimize count=1..16777216 in[count] out[count] grid(1024) block(256)
// gaia: at(count=16777216) at(count=5000011)
__global__ void gelu(float *out, const float *in, size_t count)
{
    size_t stride = (size_t)gridDim.x * blockDim.x;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride)
        out[i] = gelu_of(in[i]);
}
