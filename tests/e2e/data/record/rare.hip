// Kernels that one rare key leads far past all that a recording sees them reach.
#include <hip/hip_runtime.h>
#include <stdio.h>

#include <algorithm>

constexpr int N = 1 << 17, RARE = 77777, FAR = 1 << 20;

__global__ void count(const int *keys, int *counts, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&counts[keys[i] == RARE ? FAR : keys[i] == -RARE ? -FAR : keys[i] & 127], 1);
}

// The goto keeps it from lifting, and tests take both ways of its only branch.
__global__ void mark(const int *keys, const int *old, int *marks, int rows, int columns)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x, at = r * columns + blockIdx.y, is_rare;
    if (r >= rows)
        goto end;
    is_rare = keys[at] == RARE;
    marks[at] = keys[at];
    marks[at + is_rare * FAR] = old[at + is_rare * N] + 1;
end:;
}

static int *zeros(int count)
{
    int *memory;
    if (hipMallocManaged(&memory, count * sizeof(int)) != hipSuccess)
        exit(2);
    std::fill_n(memory, count, 0);
    return memory;
}

// With an argument, there is a rare key. With "pool", `marks` follows `old` in one allocation, and with
// "back", another key leads back from `counts`.
int main(int argc, char **argv)
{
    char mode = argc > 1 ? *argv[1] : 0;
    int room = argc > 1 ? N + FAR : N, *keys = zeros(N);
    int *counts = mode == 'b' ? zeros(FAR + room) + FAR : zeros(argc > 1 ? room : 128);
    int *old = zeros(argc > 1 ? N + room : N), *marks = mode == 'p' ? old + N : zeros(room);
    for (int i = 0; i < N; i++)
        keys[i] = argc > 1 && i == 9 ? RARE : mode == 'b' && i == 5 ? -RARE : i * 37 % 1000;
    count<<<N / 256, 256>>>(keys, counts, N);
    mark<<<dim3(256 / 64, N / 256), 64>>>(keys, old, marks, 256, N / 256);
    if (hipDeviceSynchronize() != hipSuccess)
        return 3;
    if (argc > 1)
        printf("%d %d\n", counts[FAR], marks[9 + FAR]);
}
