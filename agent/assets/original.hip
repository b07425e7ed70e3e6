
@SIGNATURE@
{
@GEOMETRY@    @KERNEL@<<<gaia_grid, gaia_block, gaia_shared, @STREAM@>>>(@ARGUMENTS@);
    return hipGetLastError();
}
