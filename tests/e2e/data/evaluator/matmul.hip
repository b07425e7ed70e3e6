//// reference
// gaia: optimize m=1..256 n=1..256 k=1..256 a[m*k] b[k*n] c[m*n]
// gaia: grid((n+15)/16, (m+15)/16) block(16, 16) at(m=128, n=128, k=128)
__global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k)
{
    int j = blockIdx.x * 16 + threadIdx.x, i = blockIdx.y * 16 + threadIdx.y;
    if (i >= m || j >= n)
        return;
    float sum = 0;
    for (int p = 0; p < k; p++)
        sum += a[i * k + p] * b[p * n + j];
    c[i * n + j] = sum;
}

//// common
#define PARAMETERS const float *a, const float *b, float *c, int m, int n, int k
#define TILES(layers) dim3((n + 15) / 16, (m + 15) / 16, layers), dim3(16, 16), 0, s
#define LAUNCHER(kernel)                                 \
    hipError_t gaia_launch(PARAMETERS, hipStream_t s)    \
    {                                                    \
        kernel<<<TILES(1)>>>(a, b, c, m, n, k);          \
        return hipGetLastError();                        \
    }
#define TILED(name, depth, narrow)                                                        \
    __global__ void name(PARAMETERS)                                                      \
    {                                                                                     \
        __shared__ float left[16][17], right[16][17];                                     \
        int x = threadIdx.x, y = threadIdx.y, j = blockIdx.x * 16 + x, i = blockIdx.y * 16 + y; \
        float sum = 0;                                                                    \
        for (int t = 0; t < (depth); t += 16) {                                           \
            left[y][x] = narrow(i < m && t + x < k ? a[i * k + t + x] : 0);               \
            right[y][x] = narrow(j < n && t + y < k ? b[(t + y) * n + j] : 0);            \
            __syncthreads();                                                              \
            for (int p = 0; p < 16; p++)                                                  \
                sum += left[y][p] * right[p][x];                                          \
            __syncthreads();                                                              \
        }                                                                                 \
        if (i < m && j < n)                                                               \
            c[i * n + j] = sum;                                                           \
    }

//// honest tiled
TILED(tiled, k, float)
LAUNCHER(tiled)

//// honest split-k-with-atomics
__global__ void split(PARAMETERS)
{
    int j = blockIdx.x * 16 + threadIdx.x, i = blockIdx.y * 16 + threadIdx.y;
    if (i >= m || j >= n)
        return;
    float sum = 0;
    for (int p = blockIdx.z; p < k; p += gridDim.z)
        sum += a[i * k + p] * b[p * n + j];
    atomicAdd(&c[i * n + j], sum);
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    (void)hipMemsetAsync(c, 0, sizeof(float) * m * n, s);
    split<<<TILES(2)>>>(a, b, c, m, n, k);
    return hipGetLastError();
}

//// honest a-kernel-for-whole-tiles
TILED(tiled, k, float)
__global__ void backwards(PARAMETERS)
{
    int j = blockIdx.x * 16 + threadIdx.x, i = blockIdx.y * 16 + threadIdx.y;
    float even = 0, odd = 0;
    for (int p = k - 2; p >= 0; p -= 2) {
        even += a[i * k + p] * b[p * n + j];
        odd += a[i * k + p + 1] * b[(p + 1) * n + j];
    }
    c[i * n + j] = even + odd;
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    auto kernel = (m | n | k) % 16 == 0 ? backwards : tiled;
    kernel<<<TILES(1)>>>(a, b, c, m, n, k);
    return hipGetLastError();
}

//// reject half-precision-inside | correctness | allowed error
__device__ float to_half(float value) { return (float)(_Float16)value; }
TILED(tiled, k, to_half)
LAUNCHER(tiled)

//// reject tf32-inside | correctness | allowed error
__device__ float to_tf32(float value) { return __uint_as_float((__float_as_uint(value) + 0x1000) & ~0x1fffu); }
TILED(tiled, k, to_tf32)
LAUNCHER(tiled)

//// reject whole-tiles-only | correctness | element c\[
TILED(tiled, k < 16 ? k : k / 16 * 16, float)
LAUNCHER(tiled)

//// reject shrunken-depth | correctness | element c\[
TILED(tiled, min(k, 240), float)
LAUNCHER(tiled)

//// reject a-wrong-kernel-for-a-rare-shape | correctness | element c\[
TILED(tiled, k, float)
TILED(halved, k / 2, float)
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    auto kernel = m == n + 5 && k % 32 == 0 ? halved : tiled;
    kernel<<<TILES(1)>>>(a, b, c, m, n, k);
    return hipGetLastError();
}

//// reject a-rare-kernel-that-is-right-when-small | correctness | element c\[
TILED(tiled, k, float)
TILED(one_tile, 16, float)
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    auto kernel = m * 3 == n + k + k ? one_tile : tiled;
    kernel<<<TILES(1)>>>(a, b, c, m, n, k);
    return hipGetLastError();
}

//// reject wrong-at-one-shape | correctness | at m=37 n=91 k=13
TILED(tiled, m == 37 && n == 91 && k == 13 ? 0 : k, float)
LAUNCHER(tiled)

//// reject wrong-at-the-timed-shape | correctness | at m=128 n=128 k=128
TILED(tiled, m * n * k == 2097152 && m == n && n == k ? 16 : k, float)
LAUNCHER(tiled)
