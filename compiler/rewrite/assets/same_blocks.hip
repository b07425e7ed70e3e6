// The original's blocks, whose first two axes may change places.
constexpr bool gaia_turns = @TURNS@;
constexpr unsigned gaia_most_threads = @THREADS@, gaia_items = 1;

static __device__ __forceinline__ unsigned gaia_lane_number()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

static inline void gaia_arrange(dim3 &, dim3 &lanes, size_t &)
{
    lanes = gaia_turns ? dim3(lanes.y, lanes.x, lanes.z) : lanes;
}

static __device__ __forceinline__ bool gaia_locate(unsigned, dim3 grid, dim3 size, dim3 &thread, dim3 &block)
{
    const dim3 own = gaia_own_thread(gaia_turns ? dim3(size.y, size.x, size.z) : size);
    thread = gaia_turns ? dim3(own.y, own.x, own.z) : own;
    block = gaia_within(dim3(blockIdx.x, blockIdx.y, blockIdx.z), grid);
    return true;
}

