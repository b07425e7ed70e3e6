// One explicit step of the heat equation. The border is left as it is.
#include <hip/hip_runtime.h>

#define AT(i, j) ((i) * nx + (j))

// gaia: optimize nx=3..4096 ny=3..4096 alpha=0.01..0.25 u[nx*ny] next[nx*ny]
// gaia: grid((nx+31)/32, (ny+7)/8) block(32, 8) at(nx=4096, ny=4096) at(nx=3001, ny=2003)
__global__ void stencil2d(const float *u, float *next, int nx, int ny, float alpha)
{
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i > 0 && i < ny - 1 && j > 0 && j < nx - 1) {
        float centre = u[AT(i, j)];
        float around = u[AT(i - 1, j)] + u[AT(i + 1, j)] + u[AT(i, j - 1)] + u[AT(i, j + 1)];
        next[AT(i, j)] = centre + alpha * (around - 4.0f * centre);
    }
}
