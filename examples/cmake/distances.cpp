// The squared distance of every pair of points, through tiles in shared memory.
// Usage: distances [POINTS [DIMENSIONS]]
#include "../example.h"

constexpr int TILE = 32;

// gaia: optimize n=1..512 d=1..128 points[n*d] out[n*n]
// gaia: grid((n+TILE-1)/TILE, (n+TILE-1)/TILE) block(TILE, TILE) at(n=512, d=128)
__global__ void distances(const float *points, float *out, int n, int d)
{
    __shared__ float first[TILE][TILE], second[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int i = blockIdx.y * TILE + ty, j = blockIdx.x * TILE + tx, loaded = blockIdx.x * TILE + ty;
    float sum = 0;
    for (int start = 0; start < d; start += TILE) {
        bool inside = start + tx < d;
        first[ty][tx] = inside && i < n ? points[i * d + start + tx] : 0;
        second[ty][tx] = inside && loaded < n ? points[loaded * d + start + tx] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            float difference = first[ty][k] - second[tx][k];
            sum += difference * difference;
        }
        __syncthreads();
    }
    if (i < n && j < n)
        out[i * n + j] = sum;
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 1, 300), d = size_argument(argc, argv, 2, 50);
    std::vector<float> points = random_floats(n * d), wanted(n * n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < d; k++)
                wanted[i * n + j] += std::pow(points[i * d + k] - points[j * d + k], 2.0f);

    DeviceBuffer<float> in(points), out(wanted.size());
    int tiles = (n + TILE - 1) / TILE;
    distances<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(in.data, out.data, n, d);
    check(hipGetLastError());
    return verify("distances", out.read(), wanted);
}
