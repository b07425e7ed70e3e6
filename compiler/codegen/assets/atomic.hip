namespace {

// The unsigned type of the same size that HIP's atomics take.
template <class T> using gaia_word = typename std::conditional<sizeof(T) == 8, unsigned long long, unsigned>::type;

// What leaves any element as it is. A NaN does so to a maximum or a minimum.
template <class T, class Op> GAIA_DEVICE T gaia_nothing(Op) { return 0; }
template <class T> GAIA_DEVICE T gaia_nothing(gaia_and) { return ~T(0); }
template <class T> GAIA_DEVICE T gaia_nothing(gaia_least)
{
    return gaia_bits<T>(~gaia_word<T>(0) >> std::is_signed<T>::value);
}
template <class T> GAIA_DEVICE T gaia_nothing(gaia_greatest)
{
    const gaia_word<T> top = gaia_bits<gaia_word<T>>(gaia_nothing<T>(gaia_least()));
    return gaia_bits<T>(std::is_integral<T>::value ? ~top : top);
}

template <class T> GAIA_DEVICE gaia_word<T> gaia_peek(T *at)
{
#ifdef __NVCC__
    return *(volatile gaia_word<T> *)at;
#else
    return __hip_atomic_load((gaia_word<T> *)at, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#endif
}

// Any operator, by comparing and swapping. Where it picks, most values change nothing and need no swap.
template <class T, class Op> GAIA_DEVICE void gaia_update(T *to, T value, Op op)
{
    typedef gaia_word<T> word;
    word seen = gaia_peek(to);
    for (;;) {
        const word old = seen, next = gaia_bits<word>(op(gaia_bits<T>(old), value));
        if (next == old || (seen = atomicCAS((word *)to, old, next)) == old)
            return;
    }
}

#define GAIA_ON_BITS(OP, CALL) \
    template <class T> GAIA_DEVICE void gaia_update(T *to, T value, OP) { CALL((gaia_word<T> *)to, (gaia_word<T>)value); }
GAIA_ON_BITS(gaia_add, atomicAdd)
GAIA_ON_BITS(gaia_and, atomicAnd)
GAIA_ON_BITS(gaia_or, atomicOr)
GAIA_ON_BITS(gaia_xor, atomicXor)
#undef GAIA_ON_BITS
GAIA_DEVICE void gaia_update(float *to, float value, gaia_add) { atomicAdd(to, value); }
GAIA_DEVICE void gaia_update(double *to, double value, gaia_add) { atomicAdd(to, value); }
GAIA_DEVICE void gaia_update(int *to, int value, gaia_least) { atomicMin(to, value); }
GAIA_DEVICE void gaia_update(int *to, int value, gaia_greatest) { atomicMax(to, value); }
GAIA_DEVICE void gaia_update(unsigned *to, unsigned value, gaia_least) { atomicMin(to, value); }
GAIA_DEVICE void gaia_update(unsigned *to, unsigned value, gaia_greatest) { atomicMax(to, value); }

// Whether an atomic is a loop of swaps, which takes two trips to memory.
template <class T, class Op> struct gaia_swaps : std::is_floating_point<T> {};
#if defined(__NVCC__) || defined(__gfx942__) || defined(__gfx950__)
template <class T> struct gaia_swaps<T, gaia_add> : std::false_type {};
#endif

// Several atomics, at the places that are not null. Their swaps make those trips together, and only one that fails is on its own.
template <int N, class T, class Op> GAIA_DEVICE void gaia_update_all(T *(&to)[N], const T (&values)[N], Op op)
{
    gaia_word<T> old[N] = {}, seen[N] = {};
    if (gaia_swaps<T, Op>::value) {
#pragma unroll
        for (int i = 0; i < N; i++)
            if (to[i])
                old[i] = gaia_peek(to[i]);
#pragma unroll
        for (int i = 0; i < N; i++)
            if (to[i])
                seen[i] = atomicCAS((gaia_word<T> *)to[i], old[i], gaia_bits<gaia_word<T>>(op(gaia_bits<T>(old[i]), values[i])));
    }
#pragma unroll
    for (int i = 0; i < N; i++)
        if (to[i] && (!gaia_swaps<T, Op>::value || seen[i] != old[i]))
            gaia_update(to[i], values[i], op);
}

// The same operator under a type that only the loop of swaps takes. The other atomics may not reach the host's memory.
template <class Op> struct gaia_swapped : Op {};
template <class Op> GAIA_DEVICE gaia_swapped<Op> gaia_by_swaps(Op) { return {}; }

template <class T, class V, class Op> GAIA_DEVICE void gaia_atomic(T *to, V value, Op op)
{
    gaia_update(to, (T)value, op);
}

// Bins stand for the first `count` elements of an array. Rare data may lead to others.
template <class T, class V, class Op, class Updater>
GAIA_DEVICE void gaia_bin(T *bins, long long count, T *array, long long at, V value, Op op, Updater updater)
{
    if (__builtin_expect((unsigned long long)at < (unsigned long long)count, 1))
        gaia_atomic(bins + at, value, op);
    else
        gaia_atomic(array + at, value, updater);
}

// Atomics on one element wait for each other, so neighbouring lanes that share one combine their values first.
template <class T, class V, class Op> GAIA_DEVICE void gaia_scatter(T *array, long long at, V term, Op op)
{
    T value = (T)term;
#ifdef __AMDGCN__
    const unsigned lane = __lane_id();
    const unsigned long long active = __ballot(1);
    const unsigned before = lane - (active << 1 >> lane & 1);
    const bool follows = (__shfl(at, before) == at) & (before != lane);
    const unsigned long long followers = __ballot(follows);
    if (followers) {
        const unsigned more = __builtin_ctzll(~(followers >> lane >> 1));
        for (unsigned distance = 1; __any(distance <= more); distance *= 2) {
            const T other = gaia_bits<T>(__shfl(gaia_bits<gaia_word<T>>(value), distance <= more ? lane + distance : lane));
            value = distance <= more ? op(value, other) : value;
        }
    }
    if (follows)
        return;
#endif
    gaia_update(array + at, value, op);
}

// Part of a large array in a workgroup's memory. A slot belongs to the first element that asks for it.
template <class T, unsigned slots> struct gaia_cache {
    T values[slots];
    unsigned owners[slots]; // 0, or one more than the element's position over `slots`

    template <class Op> GAIA_DEVICE void open(Op op)
    {
        for (unsigned slot = threadIdx.x; slot < slots; slot += blockDim.x) {
            values[slot] = gaia_nothing<T>(op);
            owners[slot] = 0;
        }
        __syncthreads();
    }

    template <class V, class Op, class Updater> GAIA_DEVICE void scatter(T *array, long long at, V term, Op op, Updater updater)
    {
        const unsigned long long page = (unsigned long long)at / slots;
        const unsigned slot = (unsigned)at % slots, own = (unsigned)page + 1;
        if (page < ~0u) {
            const unsigned owner = atomicCAS(&owners[slot], 0u, own);
            if (owner == 0 || owner == own)
                return gaia_atomic(&values[slot], term, op);
        }
        gaia_scatter(array, at, term, updater);
    }

    template <int BLOCK, class Updater> GAIA_DEVICE void close(T *array, Updater updater)
    {
        constexpr int each = slots / BLOCK < 8 ? slots / BLOCK : 8;
        __syncthreads();
        for (unsigned first = threadIdx.x; first < slots; first += each * BLOCK) {
            T *to[each], held[each];
#pragma unroll
            for (int i = 0; i < each; i++) {
                const unsigned slot = first + i * BLOCK;
                to[i] = owners[slot] ? array + (owners[slot] - 1ll) * slots + slot : nullptr;
                held[i] = values[slot];
            }
            gaia_update_all(to, held, updater);
        }
    }
};

} // namespace
