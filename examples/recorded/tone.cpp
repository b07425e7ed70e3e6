// Tone mapping of an image whose size the kernel learns from its grid alone.
// Usage: tone [TILES_DOWN [TILES_ACROSS]]
#include "../example.h"

__global__ void tone_map(const float *in, float *out, float exposure)
{
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    int x = blockIdx.y * blockDim.y + threadIdx.y;
    int width = gridDim.y * blockDim.y;
    float light = fabsf(in[y * width + x]) * exposure;
    out[y * width + x] = light / (1 + light);
}

int main(int argc, char **argv)
{
    dim3 grid(size_argument(argc, argv, 1, 16), size_argument(argc, argv, 2, 256)), block(64, 4);
    const float exposure = 1.5f;
    std::vector<float> image = random_floats(grid.x * block.x * grid.y * block.y), mapped;
    for (float value : image)
        mapped.push_back(std::fabs(value) * exposure / (1 + std::fabs(value) * exposure));

    DeviceBuffer<float> in(image), out(image.size());
    tone_map<<<grid, block>>>(in.data, out.data, exposure);
    check(hipGetLastError());
    return verify("tone", out.read(), mapped);
}
