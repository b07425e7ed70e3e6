namespace {

struct gaia_add {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return a + b; }
};
struct gaia_multiply {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return a * b; }
};
struct gaia_least {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return gaia_min(a, b); }
};
struct gaia_greatest {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return gaia_max(a, b); }
};
struct gaia_and {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return a & b; }
};
struct gaia_or {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return a | b; }
};
struct gaia_xor {
    template <class T> GAIA_DEVICE T operator()(T a, T b) const { return a ^ b; }
};

#if defined(__GFX9__)
#define GAIA_WAVE 64
#elif defined(__AMDGCN__) && __clang_major__ < 19
#define GAIA_WAVE __AMDGCN_WAVEFRONT_SIZE
#else
#define GAIA_WAVE 32
#endif

template <class T> GAIA_DEVICE T gaia_exchange(T value, int distance)
{
#ifdef __NVCC__
    return __shfl_xor_sync(0xffffffff, value, distance);
#else
    return __shfl_xor(value, distance);
#endif
}

// Combines the values of `team` neighbouring threads, a power of two, and gives each the result.
template <int BLOCK, class T, class Op> GAIA_DEVICE T gaia_reduce_along(T value, Op op, int team)
{
#pragma unroll
    for (int distance = 1; distance < GAIA_WAVE; distance *= 2)
        if (distance < team)
            value = op(value, gaia_exchange(value, distance));
    if (team <= GAIA_WAVE)
        return value;
    __shared__ T parts[BLOCK / 32];
    __syncthreads();
    if (threadIdx.x % GAIA_WAVE == 0)
        parts[threadIdx.x / GAIA_WAVE] = value;
    __syncthreads();
    const T *mine = &parts[(threadIdx.x & -team) / GAIA_WAVE];
    value = mine[0];
#pragma unroll
    for (int wave = 1; wave < BLOCK / GAIA_WAVE; wave++)
        if (wave * GAIA_WAVE < team)
            value = op(value, mine[wave]);
    return value;
}

// The same for threads that are BLOCK / team apart.
template <int BLOCK, class T, class Op> GAIA_DEVICE T gaia_reduce_across(T value, Op op, int team)
{
    if (team == 1)
        return value;
    __shared__ T parts[BLOCK];
    const unsigned slots = BLOCK >> (__ffs(team) - 1);
    __syncthreads();
    parts[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = BLOCK / 2; half >= slots; half /= 2) {
        if (threadIdx.x < half)
            parts[threadIdx.x] = value = op(value, parts[threadIdx.x + half]);
        __syncthreads();
    }
    return parts[threadIdx.x & (slots - 1)];
}

// The least power of two that reaches `wanted`, or `most`.
inline int gaia_team(long long wanted, int most)
{
    int team = 1;
    while (team < wanted && team < most)
        team *= 2;
    return team;
}

} // namespace
