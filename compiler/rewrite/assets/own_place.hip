// Helpers ask which thread they are in, and learn what the contract says of the block.
struct gaia_position { dim3 thread, block, block_size, grid_size; };

static __device__ __forceinline__ gaia_position gaia_place()
{
    const dim3 size(@BLOCK@);
    return {gaia_own_thread(size), dim3(blockIdx.x, blockIdx.y, blockIdx.z), size, dim3(gridDim.x, gridDim.y, gridDim.z)};
}

static __device__ __forceinline__ void gaia_move_to(dim3, dim3, dim3, dim3) {}

