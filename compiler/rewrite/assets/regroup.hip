// The original's waves need nothing from each other, so they form new workgroups. A block spans several
// waves, or several blocks that are neighbours along x are packed into one.
constexpr unsigned @NUMBERS@;
constexpr unsigned gaia_span = (gaia_threads - 1) / gaia_wave + 1, gaia_items = GAIA_ITEMS;
constexpr unsigned gaia_most_threads = GAIA_THREADS, gaia_slots = GAIA_THREADS / gaia_wave * gaia_packed;

static __device__ __forceinline__ unsigned gaia_lane_number() { return threadIdx.x; }

static __device__ __forceinline__ unsigned gaia_own_wave()
{
    return gaia_below(GAIA_SAME_IF(true, threadIdx.x / gaia_wave), GAIA_THREADS / gaia_wave);
}

// Which of its wave's blocks this thread is in, and which of its workgroup's.
static __device__ __forceinline__ unsigned gaia_part() { return gaia_packed > 1 ? threadIdx.x % gaia_wave / gaia_threads : 0; }
static __device__ __forceinline__ unsigned gaia_slot() { return gaia_own_wave() * gaia_packed + gaia_part(); }

// The thread's number in its block, given which of the block's waves it is in; and its place by that.
static __device__ __forceinline__ unsigned gaia_number_in(unsigned piece)
{
    return piece * gaia_wave + threadIdx.x % gaia_wave - gaia_part() * gaia_threads;
}
static __device__ __forceinline__ dim3 gaia_thread_at(unsigned n, dim3 size)
{
    const unsigned row = size.y * size.z > 1 ? GAIA_SAME_IF(size.x % 64 == 0, n / size.x) : 0;
    return dim3(n % size.x, row % size.y, size.z > 1 ? row / size.y : 0);
}

template <class T> static __device__ __forceinline__ T *gaia_own_part(T *all)
{
    return (T *)((char *)all + gaia_slot() * gaia_shared_each);
}

// All that a barrier has to do, where a block lies in one wave.
static __device__ __forceinline__ void gaia_meet()
{
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
}

static GAIA_BOTH unsigned gaia_count_groups(unsigned blocks)
{
    return (((blocks - 1) / gaia_packed + 1) * gaia_span - 1) / (GAIA_THREADS / gaia_wave * gaia_items) + 1;
}

static inline void gaia_arrange(dim3 &groups, dim3 &lanes, size_t &shared)
{
    groups.x = gaia_count_groups(groups.x);
    lanes = dim3(GAIA_THREADS);
    shared = gaia_slots * gaia_shared_each;
}

static __device__ __forceinline__ bool gaia_locate(unsigned item, dim3 grid, dim3 size, dim3 &thread, dim3 &block)
{
    // Lanes that left the last block early wait here, and its use of shared memory ends.
    if (item && gaia_shares)
        gaia_meet();
    else if (item)
        __builtin_amdgcn_wave_barrier();
    const dim3 group = gaia_within(dim3(blockIdx.x, blockIdx.y, blockIdx.z), dim3(gaia_count_groups(grid.x), grid.y, grid.z));
    const unsigned wave = (group.x * gaia_items + item) * (GAIA_THREADS / gaia_wave) + gaia_own_wave();
    const unsigned n = gaia_number_in(wave % gaia_span);
    thread = gaia_thread_at(n, size);
    block = dim3(wave / gaia_span * gaia_packed + gaia_part(), group.y, group.z);
    return n < gaia_threads && gaia_part() < gaia_packed && block.x < grid.x;
}

