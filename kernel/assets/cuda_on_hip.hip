// Stands in for CUDA's headers under clang for AMD: the part of CUDA that portable kernels use.
// A warp is 32 lanes, so half of a wave of 64. Its lanes run in step, so masks change nothing.
#ifndef GAIA_CUDA_ON_HIP
#define GAIA_CUDA_ON_HIP

#include <hip/hip_runtime.h>

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

@NAMES@#define warpSize 32
#define __grid_constant__

template <class T> __device__ inline T __shfl_sync(unsigned, T value, int lane, int width = 32)
{
    return __shfl(value, lane, width);
}
template <class T> __device__ inline T __shfl_up_sync(unsigned, T value, unsigned by, int width = 32)
{
    return __shfl_up(value, by, width);
}
template <class T> __device__ inline T __shfl_down_sync(unsigned, T value, unsigned by, int width = 32)
{
    return __shfl_down(value, by, width);
}
template <class T> __device__ inline T __shfl_xor_sync(unsigned, T value, int bits, int width = 32)
{
    return __shfl_xor(value, bits, width);
}
__device__ inline unsigned __ballot_sync(unsigned mask, int predicate)
{
    return (unsigned)(__ballot(predicate) >> (__lane_id() & 32)) & mask;
}
__device__ inline int __any_sync(unsigned mask, int predicate)
{
    return __ballot_sync(mask, predicate) != 0;
}
__device__ inline int __all_sync(unsigned mask, int predicate)
{
    return __ballot_sync(mask, !predicate) == 0;
}
__device__ inline unsigned gaia_active_mask()
{
    return __ballot_sync(~0u, 1);
}
#define __activemask gaia_active_mask
__device__ inline void __syncwarp(unsigned = ~0u)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

typedef hip_bfloat16 __nv_bfloat16;
typedef hip_bfloat16 nv_bfloat16;
__host__ __device__ inline float __bfloat162float(__nv_bfloat16 value)
{
    return (float)value;
}
__host__ __device__ inline __nv_bfloat16 __float2bfloat16(float value)
{
    return __nv_bfloat16(value);
}
__host__ __device__ inline __nv_bfloat16 __float2bfloat16_rn(float value)
{
    return __nv_bfloat16(value);
}

#endif
