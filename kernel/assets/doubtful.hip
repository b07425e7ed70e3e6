@BEFORE@@TEMPLATE@
__device__ __forceinline__ void gaia_original(@OWN@)
@BODY@
@AFTER@
@HELPERS@
extern "C" __device__ __attribute__((const, nothrow)) void *gaia_doubtful(int parameter);

extern "C" __global__ void gaia_probe(@PARAMETERS@int)
{
    @CALLEE@(@ARGUMENTS@);
}
