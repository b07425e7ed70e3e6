@SOURCE@
@SIGNATURE@
{
    dim3 gaia_grid, gaia_block;
    size_t gaia_shared;
    [&](@VARIABLES@) {
@GEOMETRY@        gaia_grid = dim3(v0, v1, v2);
        gaia_block = dim3(v3, v4, v5);
        gaia_shared = v6;
    }(@VALUES@);
    @KERNEL@<<<gaia_grid, gaia_block, gaia_shared, @STREAM@>>>(@ARGUMENTS@);
    return hipGetLastError();
}
