
@BEFORE@// The original kernel, for one thread of the original launch.
@TEMPLATE@@BREAK@__device__ __forceinline__ void gaia_thread(const dim3 threadIdx, const dim3 blockIdx,
    const dim3 blockDim, const dim3 gridDim@PARAMETERS@)
@BODY@
@AFTER@@HELPERS@
