// out is the transpose of in, which has `height` rows of `width`.
#include <hip/hip_runtime.h>

// gaia: optimize width=1..4096 height=1..4096 in[width*height] out[width*height]
// gaia: grid((width+15)/16, (height+15)/16) block(16, 16)
// gaia: at(width=4096, height=4096) at(width=3001, height=1999)
__global__ void transpose(float *out, const float *in, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        out[x * height + y] = in[y * width + x];
}
