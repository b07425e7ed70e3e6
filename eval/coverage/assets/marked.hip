#include <hip/hip_runtime.h>

// Two bytes for each branch: whether its condition has been false, and whether it has been true.
static __device__ unsigned char *gaia_ways;

__host__ __device__ inline bool gaia_mark(int branch, bool way)
{
    gaia_ways[2 * branch + way] = 1;
    return way;
}

template <bool fixed> constexpr __host__ __device__ bool gaia_way(int branch, bool way)
{
    return fixed || __builtin_is_constant_evaluated() ? way : gaia_mark(branch, way);
}

#define GAIA_WAY(branch, ...) \
    gaia_way<__builtin_constant_p((__VA_ARGS__))>(branch, (__VA_ARGS__) ? true : false)

template <class Label, class T> constexpr __host__ __device__ T gaia_case(int branch, Label label, T value)
{
    return gaia_way<false>(branch, value == label), value;
}

@ORIGINAL@
@HELPERS@
extern "C" __global__ void gaia_marked(@PARAMETERS@unsigned char *gaia_marks)
{
    gaia_ways = gaia_marks;
    @CALLEE@(@ARGUMENTS@);
}
