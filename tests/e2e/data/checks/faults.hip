// One faulty kernel for each rule of `gaia run --check`; the argument names the one to run.
// A comment "NAME: KIND" stands on each line that may be blamed.
#include <hip/hip_runtime.h>

#include <cstring>

#define KERNEL(name) __global__ void name(int *out, const int *in, const int *fresh)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

constexpr int BLOCK = 256, BLOCKS = 4, N = BLOCK * BLOCKS;

KERNEL(read_past_end)
{
    out[I] = in[I + 1]; // read_past_end: out-of-bounds
}

KERNEL(far_past_end)
{
    out[I * 100] = 1; // far_past_end: out-of-bounds
}

KERNEL(write_before_start)
{
    out[(int)I - 1] = 1; // write_before_start: out-of-bounds
}

KERNEL(uniform_read_past_end)
{
    out[I] = in[gridDim.x * blockDim.x]; // uniform_read_past_end: out-of-bounds
}

KERNEL(shared_past_end)
{
    __shared__ int tile[BLOCK];
    tile[T + 1] = in[I]; // shared_past_end: out-of-bounds
    __syncthreads();
    out[I] = tile[T];
}

KERNEL(private_past_end)
{
    volatile int local[40];
    local[in[I] * 1000] = 1; // private_past_end: out-of-bounds
    out[I] = local[0];
}

KERNEL(freed)
{
    out[I] = fresh[I]; // freed: use-after-free
}

KERNEL(misaligned_atomic)
{
    atomicAdd((int *)((char *)out + 1 + T), 1); // misaligned_atomic: misaligned
}

KERNEL(missing_barrier)
{
    __shared__ int tile[BLOCK];
    tile[T] = in[I];              // missing_barrier: race
    out[I] = tile[BLOCK - 1 - T]; // missing_barrier: race
}

KERNEL(missing_second_barrier)
{
    __shared__ int tile[BLOCK];
    int sum = 0;
    for (unsigned k = 0; k < gridDim.x; k++) {
        tile[T] = in[k * BLOCK + T]; // missing_second_barrier: race
        __syncthreads();
        sum += tile[BLOCK - 1 - T];  // missing_second_barrier: race
    }
    out[I] = sum;
}

KERNEL(last_wave_overwrites)
{
    __shared__ int tile[BLOCK];
    tile[T] = in[I];
    __syncthreads();
    int value = tile[T * T % BLOCK];
    if (T == BLOCK - 1)
        tile[49] = 0; // last_wave_overwrites: race
    __syncthreads();
    out[I] = value + tile[T];
}

KERNEL(shared_histogram_read_early)
{
    __shared__ int bins[BLOCK];
    bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[in[I] * 7 % BLOCK], 1);
    out[I] = bins[T]; // shared_histogram_read_early: race
}

KERNEL(shift_in_place)
{
    if (I + 1 < N)
        out[I] = out[I + 1] + 1; // shift_in_place: race
}

KERNEL(blocks_write_one_place)
{
    if (T == 0)
        out[0] = blockIdx.x + 1; // blocks_write_one_place: race
}

KERNEL(lanes_write_one_place)
{
    if (I < 8)
        out[in[I] / 100] = I + 1; // lanes_write_one_place: race
}

KERNEL(sum_without_atomics)
{
    if (T == 0)
        out[0] += 1; // sum_without_atomics: race
}

KERNEL(cleared_by_first_block)
{
    if (I == 0)
        out[0] = 5;
    __syncthreads();
    if (blockIdx.x)
        atomicAdd(out, in[I]); // cleared_by_first_block: race
}

KERNEL(bytes_overlap)
{
    if (T == 0)
        ((char *)out)[blockIdx.x / 2] = blockIdx.x + 1; // bytes_overlap: race
}

KERNEL(copy_unwritten)
{
    out[I] = fresh[I]; // copy_unwritten: uninitialised
}

KERNEL(uniform_unwritten)
{
    out[I] = in[I] + fresh[0]; // uniform_unwritten: uninitialised
}

KERNEL(branch_on_unwritten)
{
    if (fresh[I] > 3) // branch_on_unwritten: uninitialised
        out[I] = 1;
}

KERNEL(index_by_unwritten)
{
    out[I] = in[fresh[I]]; // index_by_unwritten: uninitialised
}

KERNEL(atomic_on_unwritten)
{
    atomicAdd((int *)fresh, in[I]); // atomic_on_unwritten: uninitialised
}

KERNEL(half_filled_tile)
{
    __shared__ int tile[BLOCK];
    if (T < BLOCK - 1)
        tile[T] = in[I];
    __syncthreads();
    int value = tile[T ^ 1]; // half_filled_tile: uninitialised
    for (int step = warpSize / 2; step; step /= 2)
        value += __shfl_down(value, step);
    if (T % warpSize == 0)
        out[I] = value;
}

KERNEL(barrier_in_some_lanes)
{
    if (in[I] % 2)
        __syncthreads(); // barrier_in_some_lanes: divergent-barrier
    out[I] = 1;
}

KERNEL(barrier_in_some_waves)
{
    if (T < 128)
        __syncthreads(); // barrier_in_some_waves: divergent-barrier
    out[I] = 1;
}

KERNEL(barrier_in_uneven_loop)
{
    for (unsigned k = T; k < 300; k += BLOCK)
        __syncthreads(); // barrier_in_uneven_loop: divergent-barrier
    out[I] = 1;
}

KERNEL(load_without_wait)
{
    int value;
    asm volatile("global_load_dword %0, %1, off\nv_mov_b32 %0, %0" : "=&v"(value) : "v"(in + I)); // load_without_wait: missing-wait
    out[I] = value;
}

KERNEL(wait_too_short)
{
    int a, b;
    asm volatile("global_load_dword %0, %2, off\nglobal_load_dword %1, %2, off\ns_waitcnt vmcnt(1)\nv_xor_b32 %0, %0, %1" : "=&v"(a), "=&v"(b) : "v"(in + I)); // wait_too_short: missing-wait
    out[I] = a;
}

KERNEL(endless)
{
    for (unsigned k = 0; in[I] >= 0; k++)
        ((volatile int *)out)[I] = k;
}

KERNEL(waits_for_nobody)
{
    while (((volatile int *)out)[0] == 0) {
    }
}

KERNEL(unknown_instruction)
{
    asm volatile("s_sendmsghalt sendmsg(MSG_INTERRUPT)");
}

#define CASE(name) {#name, name}

int main(int, char **argv)
{
    const struct {
        const char *name;
        void (*kernel)(int *, const int *, const int *);
    } cases[] = {
        CASE(read_past_end), CASE(write_before_start), CASE(uniform_read_past_end),
        CASE(shared_past_end), CASE(private_past_end), CASE(freed), CASE(misaligned_atomic),
        CASE(missing_barrier), CASE(missing_second_barrier), CASE(shared_histogram_read_early),
        CASE(shift_in_place), CASE(blocks_write_one_place), CASE(lanes_write_one_place),
        CASE(sum_without_atomics), CASE(cleared_by_first_block), CASE(bytes_overlap),
        CASE(copy_unwritten), CASE(uniform_unwritten), CASE(branch_on_unwritten),
        CASE(index_by_unwritten), CASE(atomic_on_unwritten), CASE(half_filled_tile),
        CASE(barrier_in_some_lanes), CASE(barrier_in_some_waves), CASE(barrier_in_uneven_loop),
        CASE(load_without_wait), CASE(wait_too_short), CASE(endless), CASE(waits_for_nobody),
        CASE(unknown_instruction), CASE(last_wave_overwrites), CASE(far_past_end),
    };
    int counting[N], *out, *in, *fresh;
    for (int i = 0; i < N; i++)
        counting[i] = i;
    if (hipMalloc(&out, sizeof counting) || hipMalloc(&in, sizeof counting) ||
        hipMalloc(&fresh, sizeof counting) || hipMemset(out, 0, sizeof counting) ||
        hipMemcpy(in, counting, sizeof counting, hipMemcpyHostToDevice))
        return 9;
    if (!strcmp(argv[1], "freed") && hipFree(fresh))
        return 9;
    for (const auto &one : cases)
        if (!strcmp(argv[1], one.name))
            one.kernel<<<BLOCKS, BLOCK>>>(out, in, fresh);
    return hipDeviceSynchronize() != hipSuccess;
}
