// Reads LDS with a stride in dwords between the lanes. The published kernel is not known, so only
// the ratios of these times mean anything.
#include "harness.h"

__global__ void gather(float *out, int stride, int rounds)
{
    __shared__ float table[4096];
    for (int i = threadIdx.x; i < 4096; i += blockDim.x)
        table[i] = i;
    __syncthreads();
    float sum = 0;
    for (int round = 0; round < rounds; round++)
        sum += table[(threadIdx.x * stride + round) % 4096];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

int main()
{
    const int blocks = 4864;
    float *out = device_array<float>(blocks * 256);
    for (int stride : {1, 2, 3, 4, 8, 16, 32, 33})
        report("stride " + std::to_string(stride),
               [&] { gather<<<blocks, 256>>>(out, stride, 4096); });
}
