// Idioms of production code, each beside a near miss that must not be taken for it.
#include <assert.h>
#include <hip/hip_runtime.h>

#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)

template <class Join> __device__ float update(float *at, Join join)
{
    int old = *(int *)at, seen;
    do {
        seen = old;
        old = atomicCAS((int *)at, seen, __float_as_int(join(__int_as_float(seen))));
    } while (seen != old);
    return __int_as_float(old);
}

__device__ void raise_to(float *at, float value)
{
    int old = __float_as_int(*at);
    while (value > __int_as_float(old)) {
        int seen = old;
        if ((old = atomicCAS((int *)at, seen, __float_as_int(value))) == seen)
            break;
    }
}

// gaia: optimize x[64] k[64] sum[99..] top[2] tops[99..] grid(1) block(64)
__global__ void swaps(const float *x, const int *k, float *sum, float *top, float *tops)
{
    float value = x[THREAD];
    update(sum + k[THREAD], [=](float old) { return old + value; });
    raise_to(top, value);
    update(top + 1, [=](float old) { return fminf(old, value); });
    raise_to(tops + k[THREAD], value);
}

// gaia: optimize x[64] y[1] before[64] grid(1) block(64)
__global__ void uses_what_a_swap_found(const float *x, float *y, float *before)
{
    before[THREAD] = update(y, [=](float old) { return old + x[THREAD]; });
}

// gaia: optimize x[64] y[1] grid(1) block(64)
__global__ void swaps_in_an_average(const float *x, float *y)
{
    update(y, [=](float old) { return old / 2 + x[THREAD]; });
}

// gaia: optimize x[64] y[1] grid(1) block(64)
__global__ void swaps_in_a_nan(const float *x, float *y)
{
    update(y, [=](float old) { return old >= x[THREAD] ? old : x[THREAD]; });
}

// gaia: optimize x[64] y[1] grid(1) block(64)
__global__ void adds_until_it_is_full(const int *x, int *y)
{
    int old = *y, seen;
    do {
        seen = old;
        old = atomicCAS(y, seen, seen + x[THREAD]);
    } while (seen != old || old < 100);
}

// gaia: optimize ready[1] y[2] grid(2) block(1)
__global__ void waits_for_another_block(int *ready, float *y)
{
    if (blockIdx.x) {
        y[0] = 1;
        atomicExch(ready, 1);
        return;
    }
    while (!__atomic_load_n(ready, __ATOMIC_ACQUIRE)) {
    }
    y[1] = y[0];
}

// gaia: optimize ready[1] y[1] grid(1) block(1)
__global__ void waits_for_the_host(volatile int *ready, float *y)
{
    while (!*ready) {
    }
    *y = 1;
}

// gaia: optimize x[128] y[2] grid(1) block(64)
__global__ void picks_twice(const int *x, int *y)
{
    if (!THREAD)
        y[1] = 5;
    __syncthreads();
    atomicMax(y, x[THREAD]);
    atomicMax(y, x[THREAD + 64]);
    atomicMin(y + 1, x[THREAD]);
}

// gaia: optimize n=1..99 k[64] next[n] x[n] y[64] grid(1) block(64)
__global__ void asserts(const int *k, const int *next, const float *x, float *y, int n)
{
    assert(n > 0);
    assert(k[THREAD] < n && "the first");
    if (next[k[THREAD]] >= n)
        __builtin_trap();
    y[THREAD] = x[next[k[THREAD]]];
}

// gaia: optimize n=1..99 x[n] kept[n] copies[n] last[n] grid(1) block(1)
__global__ void lists(const float *x, int *kept, float *copies, int *last, int n)
{
    for (int i = 0, count = 0, runs = 0; i < n; i++) {
        if (!(x[i] > 0))
            continue;
        kept[count++] = i;
        *copies++ = x[i];
        last[runs] = i;
        runs += x[i] > 1;
    }
}

// gaia: optimize rows=1..9 cols=1..9 x[64] y[81*64] grid(1) block(64)
__global__ void counts_through_two_loops(const float *x, float *y, int rows, int cols)
{
    float *to = y + THREAD;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++, to += 64)
            *to = x[THREAD] * i + j;
}

// gaia: optimize first[64] x[99..] y[99..] grid(1) block(64)
__global__ void copies_to_a_mark(const int *first, const int *x, int *y)
{
    for (int j = first[THREAD]; x[j]; j++)
        y[j] = x[j];
}

// gaia: optimize n=1..99 bin[n] x[64*n] y[64] grid(1) block(64)
__global__ void short_array(const int *bin, const float *x, float *y, int n)
{
    float sums[2] = {};
    for (int j = 0; j < n; j++)
        sums[bin[j]] += x[64 * j + THREAD];
    y[THREAD] = sums[0] / sums[1];
}

// gaia: optimize ends[10] x[99..] count[9] at[9] grid(9) block(64)
__global__ void votes(const int *ends, const int *x, int *count, int *at)
{
    int lane = threadIdx.x, end = ends[blockIdx.x + 1], odd = 0, start = -1;
    for (int j = ends[blockIdx.x] + lane; __any(j < end); j += 64)
        odd += __popcll(__ballot(j < end && x[j] & 1));
    for (int j = ends[blockIdx.x] + lane; __any(j < end); j += 64) {
        if (__any(j < end && !x[j])) {
            start = j - lane;
            break;
        }
    }
    if (lane < blockDim.x / 64.f)
        count[blockIdx.x] = odd, at[blockIdx.x] = start;
}

// gaia: optimize n[1] u[1] x[99..] y[99..] z[64] grid(1) block(64)
__global__ void would_not_end(const int *n, const unsigned *u, const float *x, float *y, float *z)
{
    for (int j = threadIdx.x; j < *n; j += blockDim.x)
        if (x[j & 63] > 0)
            y[j] = 1;
    float sum = 0;
    for (unsigned j = 0; j <= *u; j++)
        sum += x[j];
    z[THREAD] = sum;
}

// gaia: optimize n[1] x[99..] y[99..] z[96] grid(1) block(96)
__global__ void only_one_would_stray(const int *n, const float *x, float *y, float *z)
{
    for (int j = threadIdx.x; j < *n; j += blockDim.x)
        y[j] = x[j];
    float sum = 0;
    for (int j = threadIdx.x; j < *n; j += blockDim.x)
        sum += x[j & 63];
    z[THREAD] = sum;
}

// gaia: optimize u[1] x[99..] y[64] grid(1) block(64)
__global__ void may_leave_after_a_wrap(const unsigned *u, const float *x, float *y)
{
    float sum = 0;
    for (unsigned j = 7; j <= *u; j++)
        if ((sum += x[j & 63]) > 9)
            break;
    y[THREAD] = sum;
}

// Where the start wraps, the loop does not run. Without the wrap its test would always hold.
// gaia: optimize first[1] x[99..] y[64] grid(1) block(64)
__global__ void compares_its_own_start(const int *first, const float *x, float *y)
{
    float sum = 0;
    for (int j = *first + threadIdx.x, k = 0; j - k >= *first && k < 40; j++, k++)
        sum += x[j];
    y[THREAD] = sum;
}

// gaia: optimize ends[65] x[99..] y[64] grid(1) block(64)
__global__ void rows_in_size_t(const size_t *ends, const float *x, float *y)
{
    float sum[1];
    memset(sum, 0, sizeof sum);
    for (size_t j = ends[THREAD]; j < ends[THREAD + 1]; j++)
        sum[0] += ({
            float own = x[j];
            own + own;
        });
    y[THREAD] = sum[0];
}

// gaia: optimize x[128] flag[1] y[128] grid(2) block(64)
__global__ void raises_a_flag(const int *x, int *flag, int2 *y)
{
    int i = __umul24(blockIdx.x, 64) + threadIdx.x;
    y[i] = (int2){__mul24(x[i], 3), 7};
    if (x[i] < 0)
        atomicExch(flag, 1);
}

// gaia: optimize x[64] last[1] grid(1) block(64)
__global__ void exchanges_its_own_value(const int *x, int *last)
{
    atomicExch(last, x[THREAD]);
}

// gaia: optimize rows=1..999 cols=1..999 stride=1..999 a[999..] grid(1) block(64)
// gaia: at(rows=50, cols=100, stride=128) at(rows=500, cols=200, stride=200)
__global__ void in_place_with_a_loose_stride(float *a, int rows, int cols, int stride)
{
    for (int i = 0; i < rows; i++)
        for (int j = threadIdx.x; j < cols; j += 64)
            a[i * stride + j] *= 2;
}

// gaia: optimize rows=1..999 cols=1..999 stride=1..999 a[999..] grid(1) block(64)
// gaia: at(rows=50, cols=100, stride=128) at(rows=500, cols=200, stride=64)
__global__ void with_rows_that_do_meet(float *a, int rows, int cols, int stride)
{
    for (int i = 0; i < rows; i++)
        for (int j = threadIdx.x; j < cols; j += 64)
            a[i * stride + j] *= 2;
}

// gaia: optimize x[64] k[64] y[99..] grid(1) block(64)
__global__ void swaps_in_what_only_its_test_makes_fit(const unsigned *x, const int *k, int *y)
{
    long value = x[THREAD];
    for (int old = y[k[THREAD]], seen; value < old;) {
        seen = old;
        if ((old = atomicCAS(y + k[THREAD], seen, (int)value)) == seen)
            break;
    }
}

// gaia: optimize up[64] y[64] grid(1) block(64)
__global__ void asserts_that_there_is_no_cycle(const int *up, int *y)
{
    int at = THREAD;
    for (int steps = 0; up[at] >= 0; steps++, at = up[at])
        assert(steps < 64);
    y[THREAD] = at;
}

// gaia: optimize x[64*99] y[64] grid(1) block(64)
__global__ void asserts_a_total(const float *x, float *y)
{
    float total = 0;
    for (int j = 0; j < 99; j++)
        total += x[99 * THREAD + j];
    assert(total <= 1);
    y[THREAD] = total;
}
