// Convolves an image with a 5 x 5 filter. Pixels outside the image count as zero.
#include <hip/hip_runtime.h>

constexpr int RADIUS = 2;
constexpr int SIDE = 2 * RADIUS + 1;

// gaia: optimize width=1..4096 height=1..4096 image[width*height] filter[25] out[width*height]
// gaia: grid((width+15)/16, (height+15)/16) block(16, 16)
// gaia: at(width=4096, height=4096) at(width=3001, height=1999)
__global__ void blur(const float *image, const float *filter, float *out, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;

    float sum = 0.0f;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            int sx = x + dx, sy = y + dy;
            if (sx >= 0 && sx < width && sy >= 0 && sy < height)
                sum += image[sy * width + sx] * filter[(dy + RADIUS) * SIDE + dx + RADIUS];
        }
    }
    out[y * width + x] = sum;
}
