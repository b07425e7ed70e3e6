// Kernels for the rewrites. A bit field keeps most of them from lifting.
#include <hip/hip_runtime.h>

struct Flags {
    unsigned low : 4;
};

class Extent {
    int hidden;

public:
    int rows;
    __device__ int columns() const { return hidden; }
};

// Neighbouring threads are a row apart, and the sizes are divisors.
// gaia: optimize e.hidden=1..96 e.rows=1..700 turns=1..40 x[e.rows*e.hidden] w[turns*e.hidden] y[e.rows*e.hidden]
// gaia: grid((e.rows*e.hidden+95)/96) block(96) at(e.hidden=96, e.rows=300, turns=12)
__global__ void strided(const float *x, const float *w, float *y, Extent e, int turns)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x, row = i % e.rows, column = i / e.rows;
    const Flags flags = {3};
    if (column >= e.columns())
        return;
    float sum = flags.low;
    for (int k = 0; k < turns; k++)
        sum += std::exp(-fabsf(w[k * e.columns() + column] * x[row * e.columns() + column]));
    y[row * e.columns() + column] = sum;
}

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Blocks of part of a wave, with every kind of shuffle, and a thread's own array.
// gaia: optimize n=1..9000 x[n*40] y[n*40] grid(n) block(40) at(n=7000)
__global__ void shuffled(const unsigned *x, unsigned long long *y, int n)
{
    __shared__ unsigned row[40];
    const Flags flags = {blockIdx.x & 7};
    if (flags.low == 5)
        return;
    row[threadIdx.x] = x[own_index()];
    __syncthreads();
    unsigned long long v = row[39 - threadIdx.x];
    unsigned counts[20] = {1, 2};
    if (threadIdx.x >= 32)
        return;
#pragma unroll
    for (int by = 1; by < 32; by *= 2) {
        v = v * 3 + __shfl_xor(v, by) + __shfl_xor((int)v, by, 4);
        v = v * 5 + __shfl_down((unsigned)v, by, 16) + 7 * __shfl_up((unsigned)v, by, 8);
        counts[(unsigned)v % 20] += by;
    }
    y[own_index()] = v + __shfl(v, 9) + counts[row[0] % 20];
}

// Blocks of two waves and a part, which never meet.
// gaia: optimize n=1..300 x[n*288] y[n*288] grid(n, 2) block(48, 3) at(n=300)
__global__ void voted(const int *x, int *y, int n)
{
    const int i = ((blockIdx.y * gridDim.x + blockIdx.x) * 3 + threadIdx.y) * 48 + threadIdx.x;
    const Flags flags = {threadIdx.y};
    y[i] = __popcll(__ballot(x[i] & 1)) + flags.low;
}

namespace own {
__device__ float expf(float x) { return x + 1; }

// Nothing here may change: the function is not the toolchain's, the array is in a lambda, and the barrier counts.
// gaia: optimize n=1..9000 x[n*8] grid(n) block(8) at(n=9000)
__global__ void stubborn(float *x, int n)
{
    auto pick = [](int at, int to) {
        float table[20] = {};
        table[to % 20] = 1;
        return table[at % 20];
    };
    const int count = __syncthreads_count(x[blockIdx.x * 8 + threadIdx.x] > 0);
    x[blockIdx.x * 8 + threadIdx.x] = expf(pick(count, blockIdx.x + Flags{1}.low));
}
} // namespace own

// A thread waits for another, and a last digit decides an integer.
// gaia: optimize n=1..64 x[n*64] done[n*64] grid(n) block(64) at(n=64)
__global__ void patient(const float *x, volatile int *done, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    float table[20] = {};
    while (i >= 64 && !done[i - 64])
        continue;
    table[i % 20] = x[i];
    done[i] = Flags{1}.low + (expf(table[blockIdx.x % 20]) > 2);
}

// The compiler drops this array, but threads of two blocks must not meet in it where it stays.
// gaia: optimize n=1..9000 x[n*128] grid(n) block(128) at(n=9000)
__global__ void forwarded(float *x, int n)
{
    __shared__ float own[128];
    own[threadIdx.x] = x[blockIdx.x * 128 + threadIdx.x];
    x[blockIdx.x * 128 + threadIdx.x] = own[threadIdx.x] + Flags{1}.low;
}

// The lanes of a wave meet in a buffer, and a last digit decides a subscript by way of a helper.
__device__ float softened(float x) { return log1pf(expf(-fabsf(x))); }
// gaia: optimize n=1..300 x[n*4096] grid(n) block(64, 4) at(n=300)
__global__ void synced(float *x, int n)
{
    float *own = x + blockIdx.x * 4096 + threadIdx.y;
    own[threadIdx.x * 64] = own[8 + (int)fminf(softened(own[threadIdx.x * 64]) * 8, 7)] + Flags{1}.low;
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    own[threadIdx.x * 64 + 4] = own[(63 - threadIdx.x) * 64];
}

// One lane of each wave takes a lock, a last digit ends a loop, and a launch may ask for nearly all shared memory.
// gaia: optimize n=1..300 m=2..16000 x[n*4096] grid(n) block(64, 4) shared(4*m) at(n=100, m=2)
__global__ void locked(float *x, int n, int m)
{
    extern __shared__ int lock[];
    float table[20] = {}, &own = x[blockIdx.x * 4096 + threadIdx.x * 64 + threadIdx.y];
    lock[m - 1] = 0;
    __syncthreads();
    for (int k = Flags{1}.low; k < 20 && tanhf(own * k) < 0.5f; k++)
        table[k] = own;
    own = table[blockIdx.x % 20];
    if (threadIdx.x == 0) {
        while (atomicCAS(&lock[m - 1], 0, 1))
            continue;
        x[blockIdx.x * 4096 + 63] += 1;
        __threadfence_block();
        atomicExch(&lock[m - 1], 0);
    }
}

__device__ __attribute__((noinline)) int far_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Where waves have 32 lanes, the second of a block ends long before the first.
// gaia: optimize n=1..300 x[n*64] y[n*64] grid(n) block(64) at(n=300)
__global__ void halves(const unsigned *x, unsigned *y, int n)
{
    unsigned sum = Flags{1}.low;
    for (int k = threadIdx.x < 32 ? 40 : 1; k > 0; k--)
        sum = sum * 3 + x[far_index()];
    y[far_index()] = sum + __popcll(__ballot(sum & 1));
}

// Few of its workgroups have work.
// gaia: optimize n=1..5000 x[n] y[n] grid(any) block(1024) at(n=1250)
__global__ void sparse(const float *x, float *y, unsigned n)
{
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = -x[i];
}

// As in a library, shared memory is named only by what this kernel never calls.
template <class T> struct Library {
    __device__ static T twice(T x) { return x + x; }
    __device__ static T *scratch()
    {
        extern __shared__ double bytes[];
        return (T *)bytes;
    }
};

// gaia: optimize n=1..9000 x[n*128] grid(n) block(128) at(n=9000)
__global__ void unshared(float *x, int n)
{
    float *own = x + blockIdx.x * 128 + threadIdx.x;
    *own = Library<float>::twice(*own) + Flags{1}.low;
}
