#include <hip/hip_runtime.h>

// Two bytes for each branch: whether its condition has been false, and whether it has been true.
static __device__ unsigned char *gaia_ways;

// With GAIA_PROVE each way calls a function of its own, which is left out if it can never be called.
template <int way> __host__ __device__ void gaia_taken();
#ifdef GAIA_PROVE
// The optimiser knows the sign of these, but not of what the device library makes of them.
#define sqrtf(x) __builtin_sqrtf(x)
#define expf(x) __builtin_expf(x)
#endif

template <int branch> __host__ __device__ inline bool gaia_mark(bool way)
{
#ifdef GAIA_PROVE
    way ? gaia_taken<2 * branch + 1>() : gaia_taken<2 * branch>();
#else
    gaia_ways[2 * branch + way] = 1;
#endif
    return way;
}

template <int branch, bool fixed> constexpr __host__ __device__ bool gaia_way(bool way)
{
    return fixed || __builtin_is_constant_evaluated() ? way : gaia_mark<branch>(way);
}

#define GAIA_WAY(branch, ...) \
    gaia_way<branch, __builtin_constant_p((__VA_ARGS__))>((__VA_ARGS__) ? true : false)

template <int branch, class Label, class T> constexpr __host__ __device__ T gaia_case(Label label, T value)
{
    return gaia_way<branch, false>(value == label), value;
}

@ORIGINAL@
@HELPERS@
extern "C" __global__ void gaia_marked(@PARAMETERS@unsigned char *gaia_marks)
{
    gaia_ways = gaia_marks;
    @CALLEE@(@ARGUMENTS@);
}
