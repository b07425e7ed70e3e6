#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>
#include <math.h>
#include <stdint.h>
#include <type_traits>

// Each file uses only some of its helpers.
#ifdef __NVCC__
#pragma nv_diag_suppress 177, 550
#else
#pragma clang diagnostic ignored "-Wunused"
#pragma clang diagnostic ignored "-Wunused-parameter"
#pragma clang diagnostic ignored "-Wshadow"
#pragma clang diagnostic ignored "-Wsign-compare"
#endif

#define GAIA_DEVICE __device__ __forceinline__
#define GAIA_BOTH __host__ __device__ __forceinline__
#ifdef __NVCC__
#define GAIA_COPY(to, from, size) memcpy((void *)(to), from, size)
#else
#define GAIA_COPY(to, from, size) __builtin_memcpy((void *)(to), from, size)
#endif

// A struct that is passed by value.
template <int SIZE> struct gaia_record {
    unsigned char bytes[SIZE];
};

namespace {

typedef @REAL@ real_t;

// One launch may not have 2^32 threads.
constexpr int gaia_most_groups = (1 << 22) - 8;

struct gaia_bfloat16 {
    unsigned short bits;
};

template <class T> GAIA_BOTH T gaia_min(T a, T b) { return b < a ? b : a; }
template <class T> GAIA_BOTH T gaia_max(T a, T b) { return a < b ? b : a; }
template <class T> GAIA_BOTH T gaia_abs(T a) { return a < 0 ? -a : a; }
template <> GAIA_BOTH float gaia_min(float a, float b) { return fminf(a, b); }
template <> GAIA_BOTH float gaia_max(float a, float b) { return fmaxf(a, b); }
template <> GAIA_BOTH float gaia_abs(float a) { return fabsf(a); }
template <> GAIA_BOTH double gaia_min(double a, double b) { return fmin(a, b); }
template <> GAIA_BOTH double gaia_max(double a, double b) { return fmax(a, b); }
template <> GAIA_BOTH double gaia_abs(double a) { return fabs(a); }

// Old clangs divide 64-bit integers in floats, and so wrongly, where they see that both fit in 32 bits.
template <class T> GAIA_BOTH T gaia_dividend(T value)
{
#if defined(__AMDGCN__) && defined(__HIP_DEVICE_COMPILE__) && __clang_major__ < 20
    if (sizeof(T) == 8)
        asm("" : "+v"(value));
#endif
    return value;
}

GAIA_DEVICE bool gaia_is_below(uint64_t a, uint64_t b) { return a < b; }
GAIA_DEVICE uint64_t gaia_quotient(uint64_t a, uint64_t b) { return b ? gaia_dividend(a) / b : 0; }
GAIA_DEVICE uint64_t gaia_remainder(uint64_t a, uint64_t b) { return b ? gaia_dividend(a) % b : 0; }
GAIA_DEVICE uint64_t gaia_shifted(uint64_t a, uint64_t b) { return a >> (b & 63); }

// Never fused with a product before it, so that a value less the greatest of its kind is 0 at most.
#ifdef __NVCC__
GAIA_DEVICE float gaia_subtract(float a, float b) { return __fsub_rn(a, b); }
GAIA_DEVICE double gaia_subtract(double a, double b) { return __dsub_rn(a, b); }
#else
template <class T> GAIA_DEVICE T gaia_subtract(T a, T b)
{
#pragma clang fp contract(off)
    return a - b;
}
#endif

@MATHS@
// Conversions between any two element types.
template <class T> struct gaia_type {
    static GAIA_BOTH T widen(T x) { return x; }
    // A real that is out of range wraps. Cast directly, it could spill into its neighbour in a word.
    template <class U> static GAIA_BOTH T narrow(U x)
    {
        constexpr bool is_short = sizeof(T) < 4 && std::is_integral<T>::value && !std::is_same<T, bool>::value;
        return (T)(typename std::conditional<is_short && std::is_floating_point<U>::value, int, U>::type)x;
    }
};
template <> struct gaia_type<__half> {
    static GAIA_DEVICE float widen(__half x) { return __half2float(x); }
    static GAIA_DEVICE __half narrow(float x) { return __float2half(x); }
};
template <> struct gaia_type<gaia_bfloat16> {
    static GAIA_DEVICE float widen(gaia_bfloat16 x) { return __uint_as_float((unsigned)x.bits << 16); }
    static GAIA_DEVICE gaia_bfloat16 narrow(float x)
    {
        const unsigned bits = __float_as_uint(x);
        return {(unsigned short)(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
    }
};
#ifdef __NVCC__
template <class T> using gaia_unaligned = T;
#else
// A number at any address. Taken for aligned, it could get a scalar load, which drops an address's low bits.
template <class T> struct gaia_unaligned {
    typedef typename std::conditional<sizeof(T) == 8, uint64_t, uint32_t>::type wide;
    typedef typename std::conditional<sizeof(T) == 2, uint16_t, wide>::type type __attribute__((aligned(1)));
    type bits;
};
template <class T> struct gaia_type<gaia_unaligned<T>> {
    static GAIA_DEVICE auto widen(gaia_unaligned<T> x) -> decltype(gaia_type<T>::widen(T()))
    {
        T value;
        GAIA_COPY(&value, &x, sizeof value);
        return gaia_type<T>::widen(value);
    }
};
#endif
template <class To, class From> struct gaia_converter {
    static GAIA_DEVICE To apply(From x) { return gaia_type<To>::narrow(gaia_type<From>::widen(x)); }
};
template <class T> struct gaia_converter<T, T> {
    static GAIA_DEVICE T apply(T x) { return x; }
};
template <class To, class From> GAIA_DEVICE To gaia_convert(From x)
{
    return gaia_converter<To, From>::apply(x);
}

template <class To, class From> GAIA_DEVICE To gaia_bits(From x)
{
    To y;
    GAIA_COPY(&y, &x, sizeof y);
    return y;
}

// The same value, of which the compiler then knows nothing.
template <class T> GAIA_DEVICE T gaia_settled(T x)
{
#ifdef __AMDGCN__
    asm("" : "+v"(x));
#endif
    return x;
}

#ifndef __NVCC__
typedef float gaia_pair __attribute__((ext_vector_type(2)));
GAIA_DEVICE gaia_pair gaia_sigmoid(gaia_pair x)
{
#if __has_builtin(__builtin_amdgcn_exp2f) && defined(__AMDGCN__)
    const gaia_pair power = x * -1.44269504f;
    const gaia_pair below = 0.25f + 0.25f * gaia_pair{__builtin_amdgcn_exp2f(power.x), __builtin_amdgcn_exp2f(power.y)};
    return gaia_pair{__builtin_amdgcn_rcpf(below.x), __builtin_amdgcn_rcpf(below.y)} * 0.25f;
#else
    return {gaia_sigmoid(x.x), gaia_sigmoid(x.y)};
#endif
}
#endif

// Neighbouring elements, which one instruction moves.
template <class T, int N> struct gaia_pack {
    T items[N];
    GAIA_DEVICE T &operator[](int i) { return items[i]; }
    GAIA_DEVICE const T &operator[](int i) const { return items[i]; }
};
template <class T, int N> struct alignas(sizeof(T) * N) gaia_aligned_pack : gaia_pack<T, N> {};

template <class T, class... V> GAIA_DEVICE gaia_pack<T, sizeof...(V)> gaia_pack_of(V... values)
{
    return {{gaia_convert<T>(values)...}};
}

template <class T, int N, bool WORDS = (N > 1 && sizeof(T) * N >= 4)> struct gaia_memory {
    static GAIA_DEVICE gaia_pack<T, N> load(const T *from) { return *(const gaia_pack<T, N> *)from; }
    static GAIA_DEVICE void store(T *to, gaia_pack<T, N> pack) { *(gaia_pack<T, N> *)to = pack; }
};
template <class T, int N> struct gaia_memory<T, N, true> {
#ifdef __NVCC__
    typedef gaia_aligned_pack<unsigned, sizeof(T) * N / 4> words;
    static GAIA_DEVICE bool fits(const T *at) { return (uintptr_t)at % sizeof(words) == 0; }
#else
    // AMD's vector loads and stores need no alignment.
    typedef unsigned words __attribute__((ext_vector_type(sizeof(T) * N / 4), aligned(alignof(T)), may_alias));
    static GAIA_DEVICE bool fits(const T *) { return true; }
#endif
    static GAIA_DEVICE gaia_pack<T, N> load(const T *from)
    {
        // Both ways end in words, so that nothing is unpacked, and so waited for, before it is used.
        const words raw = fits(from) ? *(const words *)from
                                     : gaia_bits<words>(gaia_memory<T, N, false>::load(from));
        gaia_pack<T, N> pack;
        GAIA_COPY(&pack, &raw, sizeof pack);
        return pack;
    }
    static GAIA_DEVICE void store(T *to, gaia_pack<T, N> pack)
    {
        if (!fits(to))
            return gaia_memory<T, N, false>::store(to, pack);
        words raw;
        GAIA_COPY(&raw, &pack, sizeof pack);
        *(words *)to = raw;
    }
};

template <class To, int N, class T> GAIA_DEVICE gaia_pack<To, N> gaia_load(const T *from)
{
    const gaia_pack<T, N> raw = gaia_memory<T, N>::load(from);
    gaia_pack<To, N> pack;
#pragma unroll
    for (int i = 0; i < N; i++)
        pack[i] = gaia_convert<To>(raw[i]);
    return pack;
}

// Where the pack is not wanted, only the array's first element is sure to exist.
template <class To, int N, class T> GAIA_DEVICE gaia_pack<To, N> gaia_load_if(bool wanted, const T *array, long long at)
{
    if (__builtin_expect(wanted, true))
        return gaia_load<To, N>(array + at);
    gaia_pack<To, N> pack;
#pragma unroll
    for (int i = 0; i < N; i++)
        pack[i] = gaia_convert<To>(array[0]);
    return pack;
}

template <class T, class... V> GAIA_DEVICE void gaia_store(T *to, V... values)
{
    gaia_memory<T, sizeof...(V)>::store(to, gaia_pack_of<T>(values...));
}

// Workgroups go round a GPU's dies in turn. This gives each die, and so each L2, a run of them.
template <int DIES, class I> GAIA_DEVICE I gaia_gather_groups(I group, I groups)
{
    const I each = groups / DIES;
    return group < each * DIES ? group % DIES * each + group / DIES : group;
}

} // namespace
