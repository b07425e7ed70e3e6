// Helpers ask which thread they are in, so each wave keeps what its lanes cannot tell from their own place.
struct gaia_position { dim3 thread, block, block_size, grid_size; };
struct gaia_wave_place { unsigned first_block, piece, blocks; };

// The hardware's waves may be narrower than gaia_wave, and then each takes its items at its own pace.
static __device__ __forceinline__ gaia_wave_place &gaia_kept()
{
    __shared__ gaia_wave_place places[GAIA_THREADS / @WAVE@];
    return places[gaia_below(GAIA_SAME_IF(true, threadIdx.x / @WAVE@), GAIA_THREADS / @WAVE@)];
}

static __device__ __forceinline__ gaia_position gaia_place()
{
    const dim3 size(@BLOCK@);
    return {gaia_thread_at(gaia_number_in(gaia_span > 1 ? gaia_kept().piece : 0), size),
            dim3(gaia_kept().first_block + gaia_part(), blockIdx.y, blockIdx.z), size,
            dim3(gaia_kept().blocks, gridDim.y, gridDim.z)};
}

static __device__ __forceinline__ void gaia_move_to(dim3 t, dim3 b, dim3 size, dim3 grid)
{
    const unsigned n = (t.z * size.y + t.y) * size.x + t.x;
    gaia_kept() = {b.x - gaia_part(), GAIA_SAME_IF(true, n / gaia_wave), grid.x};
}

