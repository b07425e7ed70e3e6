#include <type_traits>

// HIP's shuffles go through the hardware of shared memory. Where the lanes are constants, most are a
// move between registers. Either way, a lane that is not running gives 0.
#if defined(__AMDGCN__) && defined(__HIP_DEVICE_COMPILE__)
#define GAIA_IS_CONSTANT(number) __builtin_constant_p(number)
#define GAIA_MOVE(old, word, pattern, banks) __builtin_amdgcn_update_dpp(old, word, pattern, 15, banks, true)
#else
#define GAIA_IS_CONSTANT(number) false
#define GAIA_MOVE(old, word, pattern, banks) 0
#endif

struct gaia_across {
    static __device__ __forceinline__ bool suits(int mask, int width) { return mask < width && mask < 16; }
    static __device__ __forceinline__ int move(int word, int mask, int)
    {
        return mask == 1   ? GAIA_MOVE(0, word, 0xb1, 15)
               : mask == 2 ? GAIA_MOVE(0, word, 0x4e, 15)
               : mask == 4 ? GAIA_MOVE(GAIA_MOVE(0, word, 0x104, 5), word, 0x114, 10)
                           : GAIA_MOVE(0, word, 0x128, 15);
    }
};

// ROW is the pattern that shifts a row of 16 lanes by none. A lane with no source in its group keeps its own.
template <int ROW, bool IS_DOWN> struct gaia_along {
    static __device__ __forceinline__ bool suits(int by, int width) { return by < width && width <= 16; }
    static __device__ __forceinline__ int move(int word, int by, int width)
    {
        const int lane = __lane_id() & (width - 1);
        const int moved = by == 1   ? GAIA_MOVE(0, word, ROW + 1, 15)
                          : by == 2 ? GAIA_MOVE(0, word, ROW + 2, 15)
                          : by == 4 ? GAIA_MOVE(0, word, ROW + 4, 15)
                                    : GAIA_MOVE(0, word, ROW + 8, 15);
        return (IS_DOWN ? lane + by < width : lane >= by) ? moved : word;
    }
};

template <class Way> struct gaia_by_powers : Way {
    static __device__ __forceinline__ bool suits(int by, int width)
    {
        return by > 0 && !(by & (by - 1)) && !(width & (width - 1)) && Way::suits(by, width);
    }
};

// The result is known to be the same in all lanes, so what follows from it is computed once.
struct gaia_from_one {
    static __device__ __forceinline__ bool suits(int lane, int width) { return width == warpSize && lane >= 0 && lane < width; }
    static __device__ __forceinline__ int move(int word, int lane, int)
    {
        const int read = __builtin_amdgcn_readlane(word, lane);
        return __ballot(1) >> lane & 1 ? read : 0;
    }
};

// `plain` is what HIP's own function gave. Where it is not used, it is not computed.
template <class Way, class T>
__device__ __forceinline__ typename std::enable_if<std::is_arithmetic<T>::value && sizeof(T) % 4 == 0, T>::type
gaia_shuffled(T plain, T value, int by, int width, int)
{
    if (!GAIA_IS_CONSTANT(by) || !GAIA_IS_CONSTANT(width) || !Way::suits(by, width))
        return plain;
    int words[sizeof(T) / 4];
    __builtin_memcpy(words, &value, sizeof value);
    words[0] = Way::move(words[0], by, width);
    if (sizeof(T) == 8)
        words[sizeof(T) / 8] = Way::move(words[sizeof(T) / 8], by, width);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}
template <class Way, class R, class T> __device__ __forceinline__ R gaia_shuffled(R plain, T, int, int, long) { return plain; }

// As with HIP's own, a lane that nobody reads need not have set its value.
#if __has_attribute(maybe_undef)
#define GAIA_MAY_BE_UNSET __attribute__((maybe_undef))
#else
#define GAIA_MAY_BE_UNSET
#endif

// HIP still checks the mask of a shuffle that has one.
#define GAIA_SHUFFLE(name, plain, ...) \
    template <class T> \
    __device__ __forceinline__ auto name(GAIA_MAY_BE_UNSET T value, int by, int width = warpSize) \
        -> decltype(plain(value, by, width)) \
    { \
        return gaia_shuffled<__VA_ARGS__>(plain(value, by, width), value, by, width, 0); \
    } \
    template <class M, class T> \
    __device__ __forceinline__ T name##_sync(M mask, GAIA_MAY_BE_UNSET T value, int by, int width = warpSize) \
    { \
        return gaia_shuffled<__VA_ARGS__>(plain##_sync(mask, value, by, width), value, by, width, 0); \
    }
GAIA_SHUFFLE(gaia_shuffle, __shfl, gaia_from_one)
GAIA_SHUFFLE(gaia_shuffle_xor, __shfl_xor, gaia_by_powers<gaia_across>)
GAIA_SHUFFLE(gaia_shuffle_down, __shfl_down, gaia_by_powers<gaia_along<0x100, true>>)
GAIA_SHUFFLE(gaia_shuffle_up, __shfl_up, gaia_by_powers<gaia_along<0x110, false>>)

