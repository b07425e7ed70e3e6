// The seven-point Laplacian in double precision, at the inner points of a grid.
#include <hip/hip_runtime.h>

// gaia: optimize nx=3..256 ny=3..256 nz=3..256 inv_h2=0.5..4 u[nx*ny*nz] f[nx*ny*nz]
// gaia: grid((nx+63)/64, (ny+3)/4, nz) block(64, 4, 1)
// gaia: at(nx=256, ny=256, nz=256) at(nx=203, ny=181, nz=150)
__global__ void stencil3d(double *f, const double *u, int nx, int ny, int nz, double inv_h2)
{
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    int j = threadIdx.y + blockIdx.y * blockDim.y;
    int k = threadIdx.z + blockIdx.z * blockDim.z;
    if (i == 0 || i >= nx - 1 || j == 0 || j >= ny - 1 || k == 0 || k >= nz - 1)
        return;

    const size_t slice = (size_t)nx * ny;
    const size_t pos = i + (size_t)nx * j + slice * k;
    f[pos] = inv_h2 * (u[pos - 1] + u[pos + 1] + u[pos - nx] + u[pos + nx] + u[pos - slice] +
                       u[pos + slice] - 6.0 * u[pos]);
}
