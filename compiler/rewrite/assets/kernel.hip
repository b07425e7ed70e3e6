template <bool gaia_is_usual, int gaia_waves>
__global__ void GAIA_BOUNDS(gaia_most_threads) gaia_kernel(@PARAMETERS@dim3 gaia_grid, dim3 gaia_block)
{
    if (gaia_is_usual) {
@USUAL@    }
@KNOWN@#pragma unroll
    for (unsigned gaia_item = 0; gaia_item < gaia_items; gaia_item++) {
        dim3 gaia_t, gaia_b;
        if (gaia_locate(gaia_item, gaia_grid, gaia_block, gaia_t, gaia_b))
            @SCOPE@gaia_thread@INSTANCE@(gaia_t, gaia_b, gaia_block, gaia_grid@VALUES@);
    }
}

@LAUNCH@
{
@GEOMETRY@    dim3 gaia_groups = gaia_grid, gaia_lanes = gaia_block;
    gaia_arrange(gaia_groups, gaia_lanes, gaia_shared);
@STARTS@    return hipGetLastError();
}
