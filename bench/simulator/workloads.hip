// Kernels for timing the simulator itself: workloads NAME [SIZE]. It prints the processor time and
// the wall time of the launch in seconds, and the bytes of its buffers; without a name, the names.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#define KERNEL(name) __global__ void name(const float *a, const float *b, float *c, int n)
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)

KERNEL(naive)
{
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[Y * n + k] * b[k * n + X];
    c[Y * n + X] = sum;
}

KERNEL(uncoalesced)
{
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[X * n + k] * b[k * n + Y];
    c[X * n + Y] = sum;
}

template <int TILE> KERNEL(tiled)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[Y * n + start + x];
        right[y][x] = b[(start + y) * n + X];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[Y * n + X] = sum;
}

// Each thread of a 16x16 block keeps 4x4 results.
__launch_bounds__(256) KERNEL(registers)
{
    __shared__ float left[16][65], right[16][64];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 64, column = blockIdx.x * 64;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 64; i += 16) {
            left[x][y + i] = a[(row + y + i) * n + start + x];
            right[y][x + i] = b[(start + y) * n + column + x + i];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] += left[k][y * 4 + i] * right[k][x * 4 + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + y * 4 + i) * n + column + x * 4 + j] = sums[i][j];
}

KERNEL(triad)
{
    c[Y * n + X] = a[Y * n + X] + 3 * b[Y * n + X];
}

KERNEL(stencil)
{
    int i = Y * n + X;
    if (X > 0 && Y > 0 && X < n - 1 && Y < n - 1)
        c[i] = (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) / 4 - a[i];
}

KERNEL(transpose)
{
    c[X * n + Y] = a[Y * n + X];
}

KERNEL(softmax)
{
    __shared__ float partial[256];
    const float *row = a + Y * n;
    float sum = 0;
    for (int i = X; i < n; i += 256)
        sum += expf(row[i]);
    partial[X] = sum;
    for (int step = 128; step; step /= 2) {
        __syncthreads();
        if (X < step)
            partial[X] += partial[X + step];
    }
    __syncthreads();
    for (int i = X; i < n; i += 256)
        c[Y * n + i] = expf(row[i]) / partial[0];
}

KERNEL(shuffles)
{
    float sum = a[Y * n + X] * b[Y * n + X];
    for (int step = warpSize / 2; step; step /= 2)
        sum += __shfl_down(sum, step);
    if (X % warpSize == 0)
        atomicAdd(c + Y, sum);
}

KERNEL(histogram)
{
    atomicAdd((unsigned *)c + (int)(a[Y * n + X] * 255), 1);
}

KERNEL(gather)
{
    c[Y * n + X] = b[(int)(a[Y * n + X] * (n * n - 1))];
}

KERNEL(doubles)
{
    double value = a[Y * n + X];
    c[Y * n + X] = sqrt(value) * sin(value) / (1 + log(2 + value));
}

struct Workload {
    const char *name;
    void (*kernel)(const float *, const float *, float *, int);
    int size;
    dim3 block, tile; // the elements that a block covers; a width of 0 is a whole row
};

static const Workload workloads[] = {
    {"sgemm-naive", naive, 384, {16, 16}, {16, 16}},
    {"sgemm-uncoalesced", uncoalesced, 320, {16, 16}, {16, 16}},
    {"sgemm-tiled-16", tiled<16>, 512, {16, 16}, {16, 16}},
    {"sgemm-tiled-32", tiled<32>, 512, {32, 32}, {32, 32}},
    {"sgemm-registers", registers, 640, {16, 16}, {64, 64}},
    {"triad", triad, 2048, {256, 1}, {256, 1}},
    {"stencil", stencil, 2048, {32, 8}, {32, 8}},
    {"transpose", transpose, 1536, {16, 16}, {16, 16}},
    {"softmax", softmax, 1536, {256, 1}, {0, 1}},
    {"shuffles", shuffles, 1536, {256, 1}, {256, 1}},
    {"histogram", histogram, 1536, {256, 1}, {256, 1}},
    {"gather", gather, 1024, {256, 1}, {256, 1}},
    {"doubles", doubles, 768, {256, 1}, {256, 1}},
};

static double now(clockid_t clock)
{
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int run(const Workload &workload, int n)
{
    std::vector<float> row(1 << 16);
    for (float &value : row)
        value = drand48();
    size_t count = (size_t)n * n;
    float *buffers[3];
    for (float *&buffer : buffers) {
        if (hipMalloc(&buffer, count * sizeof(float)))
            return 1;
        for (size_t at = 0; at < count; at += row.size())
            if (hipMemcpy(buffer + at, row.data(), std::min(row.size(), count - at) * sizeof(float),
                          hipMemcpyHostToDevice))
                return 1;
    }
    dim3 grid(workload.tile.x ? n / workload.tile.x : 1, n / workload.tile.y);
    double processor = now(CLOCK_PROCESS_CPUTIME_ID), wall = now(CLOCK_MONOTONIC);
    workload.kernel<<<grid, workload.block>>>(buffers[0], buffers[1], buffers[2], n);
    if (hipGetLastError() || hipDeviceSynchronize())
        return 1;
    printf("%.6f %.6f %zu\n", now(CLOCK_PROCESS_CPUTIME_ID) - processor,
           now(CLOCK_MONOTONIC) - wall, 3 * count * sizeof(float));
    return 0;
}

int main(int argc, char **argv)
{
    for (const Workload &workload : workloads) {
        if (argc == 1)
            puts(workload.name);
        else if (!strcmp(argv[1], workload.name))
            return run(workload, argc > 2 ? std::stoi(argv[2]) : workload.size);
    }
    return argc > 1;
}
