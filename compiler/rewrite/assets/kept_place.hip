// Helpers ask which thread they are in, so each lane keeps the place of the thread that it is running.
struct gaia_triple { unsigned x, y, z; };
struct gaia_position { gaia_triple thread, block, block_size, grid_size; };

static __device__ __forceinline__ gaia_position &gaia_place()
{
    __shared__ gaia_position places[gaia_most_threads];
    return places[gaia_lane_number()];
}

static __device__ __forceinline__ void gaia_move_to(dim3 t, dim3 b, dim3 size, dim3 grid)
{
    gaia_place() = {{t.x, t.y, t.z}, {b.x, b.y, b.z}, {size.x, size.y, size.z}, {grid.x, grid.y, grid.z}};
}

