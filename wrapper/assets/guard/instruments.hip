// The kernels with which the guard copies, times and compares. Since all of a trial happens on the
// GPU, the host can queue it and go on.

#define THREADS 256
#define MOST_BLOCKS 1024
#define ITEMS_A_THREAD 8
#define FARTHEST_TIE 1024
#define FOR_EACH(i, count) \
    for (size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x; i < (count); i += (size_t)gridDim.x * THREADS)

static __global__ void gaia_stamp(uint64_t *to)
{
#if __has_builtin(__builtin_readsteadycounter)
    uint64_t now = __builtin_readsteadycounter();
#elif defined(__GFX11__) || defined(__GFX12__)
    uint64_t now = __builtin_amdgcn_s_sendmsg_rtnl(0x83);
#else
    uint64_t now = __builtin_amdgcn_s_memrealtime();
#endif
    __threadfence_system();
    *(volatile uint64_t *)to = now + 1;
    __threadfence_system();
}

static __global__ void gaia_copy(char *to, const char *from, size_t bytes)
{
    size_t head = -(uintptr_t)from % 16 < bytes ? -(uintptr_t)from % 16 : bytes;
    size_t words = (bytes - head) / 16, tail = head + 16 * words;
    FOR_EACH(i, words)
        ((uint4 *)(to + head))[i] = ((const uint4 *)(from + head))[i];
    FOR_EACH(i, head)
        to[i] = from[i];
    FOR_EACH(i, bytes - tail)
        to[tail + i] = from[tail + i];
}

static __device__ int64_t bits_in(const field &f, const char *element)
{
    const char *at = element + f.offset;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    switch (f.size) {
    case 1: return __builtin_memcpy(&i8, at, 1), i8;
    case 2: return __builtin_memcpy(&i16, at, 2), i16;
    case 4: return __builtin_memcpy(&i32, at, 4), i32;
    default: return __builtin_memcpy(&i64, at, 8), i64;
    }
}

static __device__ int64_t bits_at(const comparison &c, const char *buffer, size_t index)
{
    return bits_in(c.field, buffer + index * c.stride);
}

static __device__ double value_of(const field &f, int64_t bits)
{
    switch (f.kind) {
    case NUMBER_F16: return __half2float(__ushort_as_half((unsigned short)bits));
    case NUMBER_BF16: return __uint_as_float((uint32_t)bits << 16);
    case NUMBER_F32: return __uint_as_float((uint32_t)bits);
    case NUMBER_F64: return __longlong_as_double(bits);
    default: return (double)bits;
    }
}

// 0 for a finite number, and otherwise a code for +inf, -inf or NaN. The user's flags may include
// -ffast-math, so the compiler must not know that the bits come from a number.
static __device__ int oddness(double value)
{
    int high = __double2hiint(value), low = __double2loint(value);
#ifdef __HIP_DEVICE_COMPILE__
    asm("" : "+v"(high));
#endif
    if ((high >> 20 & 0x7ff) != 0x7ff)
        return 0;
    return (high & 0xfffff) || low ? 3 : high < 0 ? 2 : 1;
}

static __device__ bool is_close(const field &f, double expected, double got, double typical)
{
    if (oddness(expected) || oddness(got))
        return oddness(expected) == oddness(got);
    return fabs(expected - got) <= f.atol + f.rtol * fabs(expected) + (oddness(typical) ? 0 : f.floor * typical);
}

static __device__ void add_up(double *total, double value)
{
    __shared__ double parts[THREADS];
    parts[threadIdx.x] = value;
    for (int step = THREADS / 2; __syncthreads(), step > 0; step /= 2)
        if (threadIdx.x < step)
            parts[threadIdx.x] += parts[threadIdx.x + step];
    if (threadIdx.x == 0)
        atomicAdd(total, parts[0]);
}

static __global__ void gaia_clear(tally *t)
{
    *t = {0, 0, 0, 0, 0, 0, ~0ull};
}

// The magnitude of a finite result that the original wrote, or else 0.
static __device__ double written_at(const comparison &c, size_t index)
{
    int64_t bits = bits_at(c, c.expected, index);
    double value = value_of(c.field, bits);
    return bits != bits_at(c, c.before, index) && !oddness(value) ? fabs(value) : 0;
}

static __global__ void gaia_largest(comparison c)
{
    double largest = 0;
    FOR_EACH(i, c.count)
        largest = fmax(largest, written_at(c, i));
    for (int step = warpSize / 2; step > 0; step /= 2)
        largest = fmax(largest, __shfl_xor(largest, step));
    if (threadIdx.x % warpSize == 0)
        atomicMax(&c.tally->largest, (unsigned long long)__double_as_longlong(largest));
}

// For the root mean square of the results. The largest is left out, since it may be a sentinel.
static __global__ void gaia_weigh(comparison c)
{
    double squares = 0, written = 0, largest = __longlong_as_double(c.tally->largest);
    FOR_EACH(i, c.count) {
        double value = written_at(c, i);
        if (value > 0 && value < largest)
            squares += value * value, written++;
    }
    add_up(&c.tally->squares, squares);
    add_up(&c.tally->written, written);
}

static __global__ void gaia_sum(comparison c)
{
    double expected = 0, got = 0, magnitude = 0;
    FOR_EACH(i, c.count) {
        double value = value_of(c.field, bits_at(c, c.expected, i));
        expected += value;
        magnitude += fabs(value);
        got += value_of(c.field, bits_at(c, c.got, i));
    }
    add_up(&c.tally->expected, expected);
    add_up(&c.tally->got, got);
    add_up(&c.tally->magnitude, magnitude);
}

static __device__ bool are_tied(const comparison &c, size_t i, size_t j)
{
    const field &f = c.key_field;
    int64_t a = bits_in(f, c.keys + i * c.key_stride), b = bits_in(f, c.keys + j * c.key_stride);
    return a == b || (f.kind != NUMBER_INTEGER && is_close(f, value_of(f, a), value_of(f, b), 0));
}

// Whether a tie allows an element that differs. The search for it, or for its twin, has a limit.
static __device__ bool tie_allows(const comparison &c, size_t i, int64_t expected, int64_t got)
{
    size_t row = i / c.own_row, first = row * c.own_row, end = first + c.own_row;
    bool are_indexes = c.ties == TIES_INDEXES;
    if (are_indexes && ((uint64_t)expected >= c.key_row || (uint64_t)got >= c.key_row ||
                        !are_tied(c, row * c.key_row + expected, row * c.key_row + got)))
        return false;
    for (int step = -1; step <= 1; step += 2) {
        size_t j = i + step;
        for (int n = 0; j >= first && j < end && (are_indexes || are_tied(c, i, j)); j += step, n++) {
            if (n == FARTHEST_TIE)
                return true;
            if (bits_at(c, are_indexes ? c.got : c.expected, j) == got)
                return !are_indexes;
        }
    }
    return are_indexes;
}

static __global__ void gaia_compare(comparison c)
{
    double typical = c.tally->written > 0 ? sqrt(c.tally->squares / c.tally->written) : 0;
    bool bits_decide = c.field.exact && c.field.kind == NUMBER_INTEGER;
    FOR_EACH(i, c.count) {
        int64_t expected = bits_at(c, c.expected, i), got = bits_at(c, c.got, i);
        if (expected != got && (bits_decide || !is_close(c.field, value_of(c.field, expected), value_of(c.field, got), typical)) &&
            !(c.ties && tie_allows(c, i, expected, got))) {
            atomicMin(&c.tally->first, (unsigned long long)i);
            return;
        }
    }
}

static __global__ void gaia_conclude(comparison c)
{
    const tally &t = *c.tally;
    if (c.finding->differs)
        return;
    if (c.only_sum && !is_close(c.field, t.expected, t.got, t.magnitude))
        *c.finding = {true, c.buffer, 0, t.expected, t.got};
    if (t.first < c.count)
        *c.finding = {true, c.buffer, (size_t)t.first, value_of(c.field, bits_at(c, c.expected, t.first)),
                      value_of(c.field, bits_at(c, c.got, t.first))};
    __threadfence_system();
}

static unsigned blocks_for(size_t items)
{
    size_t blocks = items / (THREADS * ITEMS_A_THREAD) + 1;
    return blocks < MOST_BLOCKS ? (unsigned)blocks : MOST_BLOCKS;
}

hipError_t gaia_launch(const unsigned char *bytes, hipStream_t stream)
{
    const instrument_order &order = *(const instrument_order *)bytes;
    if (order.stamp)
        gaia_stamp<<<1, 1, 0, stream>>>(order.stamp);
    if (order.bytes)
        gaia_copy<<<blocks_for(order.bytes / 16), THREADS, 0, stream>>>(order.to, order.from, order.bytes);
    if (order.comparison) {
        const comparison &c = *order.comparison;
        gaia_clear<<<1, 1, 0, stream>>>(c.tally);
        if (c.only_sum)
            gaia_sum<<<blocks_for(c.count), THREADS, 0, stream>>>(c);
        if (!c.only_sum && c.field.floor > 0) {
            gaia_largest<<<blocks_for(c.count), THREADS, 0, stream>>>(c);
            gaia_weigh<<<blocks_for(c.count), THREADS, 0, stream>>>(c);
        }
        if (!c.only_sum)
            gaia_compare<<<blocks_for(c.count), THREADS, 0, stream>>>(c);
        gaia_conclude<<<1, 1, 0, stream>>>(c);
    }
    return hipGetLastError();
}
