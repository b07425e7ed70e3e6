// The original's threads are independent, so they form one box, which is cut into new blocks.
// Neighbouring lanes run along its axis @FAST@. With a fold, a line of threads is cut into rows of that length.
constexpr unsigned gaia_fold = @FOLD@, gaia_along = @ALONG@, gaia_items = GAIA_ITEMS;
constexpr unsigned gaia_height = GAIA_THREADS > GAIA_WIDTH ? GAIA_THREADS / GAIA_WIDTH : 1;
constexpr unsigned gaia_most_threads = GAIA_WIDTH * gaia_height, gaia_across = gaia_items / gaia_along;

static __device__ __forceinline__ unsigned gaia_lane_number() { return (gaia_height > 1 ? threadIdx.y : 0) * GAIA_WIDTH + threadIdx.x; }

static GAIA_BOTH dim3 gaia_box(dim3 grid, dim3 size)
{
    const dim3 box(grid.x * size.x, grid.y * size.y, grid.z * size.z);
    return gaia_fold ? dim3(gaia_fold, (box.x - 1) / (gaia_fold + !gaia_fold) + 1) : box;
}

static GAIA_BOTH dim3 gaia_tiles(dim3 box)
{
    return dim3((box.@FAST@ - 1) / (GAIA_WIDTH * gaia_along) + 1, (box.@SLOW@ - 1) / (gaia_height * gaia_across) + 1, box.@LAST@);
}

static inline void gaia_arrange(dim3 &groups, dim3 &lanes, size_t &shared)
{
    groups = gaia_tiles(gaia_box(groups, lanes));
    lanes = dim3(GAIA_WIDTH, gaia_height);
    shared = 0;
}

static __device__ __forceinline__ bool gaia_locate(unsigned item, dim3 grid, dim3 size, dim3 &thread, dim3 &block)
{
    const dim3 box = gaia_box(grid, size), lane = gaia_own_thread(dim3(GAIA_WIDTH, gaia_height));
    const dim3 tile = gaia_within(dim3(blockIdx.x, blockIdx.y, blockIdx.z), gaia_tiles(box));
    dim3 at;
    at.@FAST@ = (tile.x * gaia_along + item % gaia_along) * GAIA_WIDTH + lane.x;
    at.@SLOW@ = (tile.y * gaia_across + item / gaia_along) * gaia_height + lane.y;
    at.@LAST@ = tile.z;
    if (at.@FAST@ >= box.@FAST@ || at.@SLOW@ >= box.@SLOW@ || (gaia_fold && at.x >= grid.x * size.x - at.y * gaia_fold))
        return false;
    at = gaia_fold ? dim3(at.y * gaia_fold + at.x, 0, 0) : at;
    thread = dim3(at.x % size.x, at.y % size.y, at.z % size.z);
    block = dim3(at.x / size.x, at.y / size.y, at.z / size.z);
    // Where a workgroup's row lies in one block, the compiler sees this for itself.
    const bool is_in_one = !gaia_fold && GAIA_WIDTH % 64 == 0 && size.@FAST@ % 64 == 0 && size.@FAST@ % GAIA_WIDTH;
    block.@FAST@ = GAIA_SAME_IF(is_in_one, block.@FAST@);
    return true;
}

