// The original's blocks, with what the contract says made known to the compiler.
__global__ void __launch_bounds__(@THREADS@)
gaia_kernel(@PARAMETERS@dim3 gaia_grid, dim3 gaia_block)
{
@ASSUMPTIONS@    const dim3 gaia_b(@BLOCK@);
    const dim3 gaia_t(@POSITION@, gaia_b.z > 1 ? threadIdx.z : 0);
    __builtin_assume(gaia_t.x < gaia_b.x);
    __builtin_assume(gaia_t.y < gaia_b.y);
    @SCOPE@gaia_thread@INSTANCE@(gaia_t, dim3(blockIdx.x, blockIdx.y, blockIdx.z), gaia_b, gaia_grid@VALUES@);
}

@LAUNCH@
{
@GEOMETRY@    gaia_kernel<<<gaia_grid, dim3(@BOX@, gaia_block.z), gaia_shared, @STREAM@>>>(
        @ARGUMENTS@gaia_grid, gaia_block);
    return hipGetLastError();
}
