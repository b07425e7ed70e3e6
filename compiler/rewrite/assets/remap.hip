// The original's threads are independent, so they form one box, which is cut into new blocks.
// Neighbouring lanes run along its axis @FAST@.
constexpr unsigned gaia_height = GAIA_THREADS > GAIA_WIDTH ? GAIA_THREADS / GAIA_WIDTH : 1;

__global__ void __launch_bounds__(GAIA_WIDTH * gaia_height)
gaia_kernel(@PARAMETERS@dim3 gaia_grid, dim3 gaia_block)
{
@ASSUMPTIONS@    const dim3 gaia_b(@BLOCK@), gaia_g = gaia_grid;
    const dim3 gaia_box(@BOX@);
#pragma unroll
    for (unsigned gaia_item = 0; gaia_item < GAIA_ITEMS; gaia_item++) {
        dim3 gaia_at;
        gaia_at.@FAST@ = (blockIdx.x * @ALONG@ + gaia_item % @ALONG@) * GAIA_WIDTH + threadIdx.x;
        gaia_at.@SLOW@ = (blockIdx.y * @ACROSS@ + gaia_item / @ALONG@) * gaia_height +
                    (gaia_height > 1 ? threadIdx.y : 0);
        gaia_at.@LAST@ = blockIdx.z;
        if (gaia_at.@FAST@ < gaia_box.@FAST@ && gaia_at.@SLOW@ < gaia_box.@SLOW@)
            @SCOPE@gaia_thread@INSTANCE@(@POSITION@,
                gaia_b, gaia_g@VALUES@);
    }
}

@LAUNCH@
{
@GEOMETRY@    const dim3 gaia_b = gaia_block, gaia_g = gaia_grid, gaia_box(@BOX@);
    const dim3 gaia_blocks((gaia_box.@FAST@ - 1) / (GAIA_WIDTH * @ALONG@) + 1,
                           (gaia_box.@SLOW@ - 1) / (gaia_height * @ACROSS@) + 1, gaia_box.@LAST@);
    (void)gaia_shared;
    gaia_kernel<<<gaia_blocks, dim3(GAIA_WIDTH, gaia_height), 0, @STREAM@>>>(
        @ARGUMENTS@gaia_grid, gaia_block);
    return hipGetLastError();
}
