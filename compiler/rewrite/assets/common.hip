#include <hip/hip_runtime.h>

#include <string.h>

#define GAIA_BOTH __host__ __device__ __forceinline__
#define GAIA_ASSUME(...) do { const bool gaia_holds = __VA_ARGS__; __builtin_assume(gaia_holds); } while (0)

// A number among a parameter's bytes.
template <class T, class P> GAIA_BOTH T gaia_get(const P &parameter, int offset)
{
    T number;
    memcpy((void *)&number, &reinterpret_cast<const char &>(parameter) + offset, sizeof number);
    return number;
}
template <class T, class P> GAIA_BOTH void gaia_set(P &parameter, int offset, T number)
{
    memcpy(&reinterpret_cast<char &>(parameter) + offset, &number, sizeof number);
}

#if defined(__AMDGCN__) && defined(__HIP_DEVICE_COMPILE__)
#define GAIA_IS(number, value) (__builtin_constant_p(number) && (number) == (value))
// Says that all lanes of the wave have one value, so that what follows from it is computed and loaded once.
#define GAIA_SAME_IF(condition, number) (GAIA_IS(condition, true) ? (unsigned)__builtin_amdgcn_readfirstlane(number) : (number))
// With no more than gaia_waves for each SIMD, a wave can spend registers on loading far ahead.
#define GAIA_LEAST_WAVES(threads) (gaia_waves ? ((threads) - 1) / (4 * @WAVE@) + 1 : 0)
#define GAIA_BOUNDS(threads) __launch_bounds__(threads) __attribute__((amdgpu_waves_per_eu( \
    GAIA_LEAST_WAVES(threads), (GAIA_LEAST_WAVES(threads) > gaia_waves ? GAIA_LEAST_WAVES(threads) : gaia_waves))))
#else
#define GAIA_IS(number, value) false
#define GAIA_SAME_IF(condition, number) (number)
#define GAIA_BOUNDS(threads) __launch_bounds__(threads)
#endif

static __device__ __forceinline__ unsigned gaia_below(unsigned index, unsigned size)
{
    GAIA_ASSUME(index < size);
    return GAIA_IS(size, 1) ? 0 : index;
}

static __device__ __forceinline__ dim3 gaia_within(dim3 index, dim3 size)
{
    return dim3(gaia_below(index.x, size.x), gaia_below(index.y, size.y), gaia_below(index.z, size.z));
}

// The thread's place in a workgroup of that size. Waves do not straddle rows that are multiples of 64.
static __device__ __forceinline__ dim3 gaia_own_thread(dim3 size)
{
    const unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    const bool whole_rows = size.x % 64 == 0, whole_planes = size.x * size.y % 64 == 0;
    return gaia_within(dim3(x, GAIA_SAME_IF(whole_rows, y), GAIA_SAME_IF(whole_planes, z)), size);
}

