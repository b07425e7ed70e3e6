// A 3x3 box blur of an image that is stored row by row. Usage: blur [HEIGHT [WIDTH]]
#include "../example.h"

__host__ __device__ inline int clamp_index(int index, int count)
{
    return index < 0 ? 0 : index >= count ? count - 1 : index;
}

__host__ __device__ inline float mean_around(const float *in, int height, int width, int y, int x)
{
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += in[clamp_index(y + dy, height) * width + clamp_index(x + dx, width)];
    return sum / 9;
}

// gaia: optimize height=1..1024 width=1..1024 in[height*width] out[height*width]
// gaia: grid((height+63)/64, (width+3)/4) block(64, 4) at(height=1024, width=1024)
__global__ void blur(const float *in, float *out, int height, int width)
{
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    int x = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < height && x < width)
        out[y * width + x] = mean_around(in, height, width, y, x);
}

int main(int argc, char **argv)
{
    int height = size_argument(argc, argv, 1, 480), width = size_argument(argc, argv, 2, 640);
    std::vector<float> image = random_floats(height * width), blurred(image.size());
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            blurred[y * width + x] = mean_around(image.data(), height, width, y, x);

    DeviceBuffer<float> in(image), out(image.size());
    dim3 grid((height + 63) / 64, (width + 3) / 4), block(64, 4);
    blur<<<grid, block>>>(in.data, out.data, height, width);
    check(hipGetLastError());
    return verify("blur", out.read(), blurred);
}
