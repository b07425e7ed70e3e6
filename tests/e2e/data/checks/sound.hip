// Correct kernels that look suspicious. Each leaves its answer in out[0], and none may raise an alarm.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>

#include <cstdio>

#define KERNEL(name) __global__ void name(int *out, const int *in, int *fresh)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

constexpr int BLOCK = 256, BLOCKS = 6, N = BLOCK * BLOCKS, SUM = N * (N - 1) / 2;

KERNEL(all_store_one_value)
{
    __shared__ int found;
    found = 7;
    out[0] = found;
}

KERNEL(early_return)
{
    __shared__ int tile[BLOCK];
    if (T >= 100)
        return;
    tile[T] = in[I];
    __syncthreads();
    if (I == 0)
        out[0] = tile[99];
}

KERNEL(unused_part_of_tile)
{
    __shared__ int tile[BLOCK];
    if (T < 10)
        tile[T] = in[T];
    __syncthreads();
    int value = ((volatile int *)tile)[T] * 3;
    if (T < 10 && value > 0)
        atomicAdd(out, value);
}

struct alignas(16) Padded {
    int a, b, c;
};

KERNEL(copy_with_padding)
{
    Padded *items = (Padded *)fresh;
    if (I < 64)
        items[I].a = items[I].b = items[I].c = 3;
    __syncthreads();
    if (I < 64)
        ((Padded *)out)[I] = items[63 - I];
}

KERNEL(neighbouring_bytes)
{
    __shared__ char bytes[BLOCK];
    bytes[T % 64 * 4 + T / 64] = T / 64 + 1;
    __syncthreads();
    if (T == 0 && blockIdx.x < 4)
        ((char *)out)[blockIdx.x] = bytes[blockIdx.x];
}

KERNEL(lockstep_reduction)
{
    __shared__ int tile[BLOCK];
    tile[T] = in[I];
    __syncthreads();
    for (unsigned step = BLOCK / 2; step > 16; step /= 2) {
        if (T < step)
            tile[T] += tile[T + step];
        __syncthreads();
    }
    volatile int *last = tile;
    for (unsigned step = 16; step && T < 16; step /= 2)
        last[T] += last[T + step];
    if (T == 0)
        atomicAdd(out, last[0]);
}

KERNEL(global_exchange_in_block)
{
    fresh[I] = in[I];
    __syncthreads();
    atomicAdd(out, fresh[I ^ 255]);
}

KERNEL(last_block_sums)
{
    __shared__ bool is_last;
    fresh[I] = in[I];
    __threadfence();
    __syncthreads();
    if (T == 0)
        is_last = atomicAdd(out + 1, 1) == BLOCKS - 1;
    __syncthreads();
    for (int i = T; is_last && i < N; i += BLOCK)
        atomicAdd(out, fresh[i]);
}

KERNEL(lock)
{
    if (T % 64)
        return;
    while (atomicCAS(out + 1, 0, 1) != 0) {
    }
    __threadfence();
    out[0] += 1;
    __threadfence();
    ((volatile int *)out)[1] = 0;
}

KERNEL(compare_and_swap_loop)
{
    if (T % 16)
        return;
    for (int old = out[0], seen; (seen = atomicCAS(out, old, old + 2)) != old;)
        old = seen;
}

KERNEL(guarded_maximum)
{
    if (in[I] > out[0])
        atomicMax(out, in[I]);
}

KERNEL(first_wave_waits_for_last)
{
    __shared__ int flag, message;
    if (T == 0)
        flag = 0;
    __syncthreads();
    if (T == BLOCK - 1) {
        message = 42;
        __threadfence_block();
        __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
    }
    if (I == 0) {
        while (!__atomic_load_n(&flag, __ATOMIC_RELAXED)) {
        }
        __threadfence_block();
        out[0] = message;
    }
}

KERNEL(each_block_waits_for_next)
{
    volatile int *ready = out + 1;
    if (T)
        return;
    while (blockIdx.x + 1 < BLOCKS && !ready[blockIdx.x + 1]) {
    }
    __threadfence();
    out[0] = out[0] * 10 + blockIdx.x;
    __threadfence();
    ready[blockIdx.x] = 1;
}

KERNEL(barrier_across_grid)
{
    fresh[I] = in[I];
    __threadfence();
    __syncthreads();
    if (T == 0) {
        atomicAdd(out + 1, 1);
        while (atomicAdd(out + 1, 0) < BLOCKS) {
        }
        __threadfence();
    }
    __syncthreads();
    atomicAdd(out, fresh[N - 1 - I]);
}

KERNEL(first_block_scans_flags)
{
    volatile int *ready = out + 1;
    if (T)
        return;
    ready[blockIdx.x * 3] = 1;
    int count = 0;
    while (blockIdx.x == 0 && count < BLOCKS) {
        count = 0;
#pragma nounroll
        for (unsigned i = 0; i < gridDim.x * 3; i++)
            count += ready[i];
    }
    atomicAdd(out, count);
}

KERNEL(cooperative_rounds)
{
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int value = in[I];
    for (int round = 0; round < 3; round++) {
        fresh[I] = value;
        grid.sync();
        value = fresh[(I + 300) % N];
        grid.sync();
    }
    if (I == 0)
        out[0] = value;
}

KERNEL(double_buffer)
{
    __shared__ int tiles[2][BLOCK];
    tiles[0][T] = in[T];
    for (unsigned round = 0; round < gridDim.x; round++) {
        __syncthreads();
        tiles[~round & 1][T] = tiles[round & 1][(T + 70) % BLOCK];
    }
    if (I == 0)
        out[0] = tiles[gridDim.x & 1][0];
}

KERNEL(rewrite_what_others_read)
{
    int first = out[1];
    ((volatile int *)out)[1 + I % 512] = min(first, in[I]);
    out[0] = 1;
}

#define CASE(name, answer) {#name, name, answer}

int main()
{
    const struct {
        const char *name;
        void (*kernel)(int *, const int *, int *);
        int answer;
    } cases[] = {
        CASE(all_store_one_value, 7),
        CASE(early_return, 99),
        CASE(unused_part_of_tile, 135 * BLOCKS),
        CASE(copy_with_padding, 3),
        CASE(neighbouring_bytes, 0x04030201),
        CASE(lockstep_reduction, SUM),
        CASE(global_exchange_in_block, SUM),
        CASE(last_block_sums, SUM),
        CASE(lock, N / 64),
        CASE(compare_and_swap_loop, N / 8),
        CASE(guarded_maximum, N - 1),
        CASE(first_wave_waits_for_last, 42),
        CASE(each_block_waits_for_next, 543210),
        CASE(barrier_across_grid, SUM),
        CASE(first_block_scans_flags, BLOCKS),
        CASE(cooperative_rounds, 900),
        CASE(double_buffer, 70 * BLOCKS % BLOCK),
        CASE(rewrite_what_others_read, 1),
    };
    int counting[N], *out, *in, *fresh, answer, wrong = 0;
    for (int i = 0; i < N; i++)
        counting[i] = i;
    if (hipMalloc(&out, sizeof counting) || hipMalloc(&in, sizeof counting) ||
        hipMemcpy(in, counting, sizeof counting, hipMemcpyHostToDevice))
        return 9;
    for (const auto &one : cases) {
        if (hipMalloc(&fresh, sizeof counting) || hipMemset(out, 0, sizeof counting))
            return 9;
        void *arguments[] = {&out, &in, &fresh};
        if (one.kernel != cooperative_rounds)
            one.kernel<<<BLOCKS, BLOCK>>>(out, in, fresh);
        else if (hipLaunchCooperativeKernel((void *)one.kernel, BLOCKS, BLOCK, arguments, 0, 0))
            return 9;
        if (hipMemcpy(&answer, out, sizeof answer, hipMemcpyDeviceToHost) || hipFree(fresh))
            return 9;
        printf("%s: %d, expected %d\n", one.name, answer, one.answer);
        wrong += answer != one.answer;
    }
    return wrong;
}
