// Helpers ask which thread they are in, so each lane keeps the place of the thread that it is running.
// Each number has an array of its own, which the compiler drops once it has answered every read of it.
struct gaia_position { dim3 thread, block, block_size, grid_size; };

template <int WHICH> static __device__ __forceinline__ unsigned &gaia_kept()
{
    __shared__ unsigned numbers[gaia_most_threads];
    return numbers[gaia_lane_number()];
}

template <int FIRST> static __device__ __forceinline__ dim3 gaia_recall()
{
    return dim3(gaia_kept<FIRST>(), gaia_kept<FIRST + 1>(), gaia_kept<FIRST + 2>());
}

template <int FIRST> static __device__ __forceinline__ void gaia_keep(dim3 numbers)
{
    gaia_kept<FIRST>() = numbers.x, gaia_kept<FIRST + 1>() = numbers.y, gaia_kept<FIRST + 2>() = numbers.z;
}

static __device__ __forceinline__ gaia_position gaia_place()
{
    const dim3 blockDim = gaia_recall<6>(), size(@BLOCK@);
    return {gaia_within(gaia_recall<0>(), size), gaia_recall<3>(), size, gaia_recall<9>()};
}

static __device__ __forceinline__ void gaia_move_to(dim3 t, dim3 b, dim3 size, dim3 grid)
{
    gaia_keep<0>(t), gaia_keep<3>(b), gaia_keep<6>(size), gaia_keep<9>(grid);
}

