// RMS normalisation with a block for each row, summed by shuffles and then across the waves.
#include <hip/hip_runtime.h>

__device__ float wave_sum(float v)
{
    for (int mask = warpSize / 2; mask > 0; mask >>= 1)
        v += __shfl_xor(v, mask);
    return v;
}

__device__ float block_sum(float v)
{
    __shared__ float sums[32];
    int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
    v = wave_sum(v);
    if (lane == 0)
        sums[wave] = v;
    __syncthreads();
    return wave_sum(lane < blockDim.x / warpSize ? sums[lane] : 0.0f);
}

// gaia: optimize let(rows=grid.x) rows=1..8192 hidden=1..4096 eps=0.000001..0.001
// gaia: in[rows*hidden] weight[hidden] out[rows*hidden] grid(rows) block(256)
// gaia: at(rows=4096, hidden=4096) at(rows=5003, hidden=1283)
__global__ void rms_norm(float *out, const float *in, const float *weight, int hidden, float eps)
{
    size_t base = (size_t)blockIdx.x * hidden;
    float squares = 0.0f;
    for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
        float v = in[base + i];
        squares += v * v;
    }
    float scale = rsqrtf(block_sum(squares) / hidden + eps);
    for (int i = threadIdx.x; i < hidden; i += blockDim.x)
        out[base + i] = in[base + i] * scale * weight[i];
}
