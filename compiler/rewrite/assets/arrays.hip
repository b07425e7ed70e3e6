#include <type_traits>

// An array for each lane, in shared memory. Their distance is odd, so that they start in different banks.
template <class T, int WANTED> struct gaia_arrays {
    static constexpr size_t unit = alignof(T) > WANTED ? alignof(T) : WANTED < 4 ? 4 : WANTED;
    static constexpr size_t each = ((sizeof(T) + unit - 1) / unit | 1) * unit;
    static constexpr bool suit = GAIA_NEAR && std::is_trivial<T>::value && each * gaia_most_threads <= 49152;
    alignas(unit) char bytes[suit ? each * gaia_most_threads : 1];

    // Takes over the first values of the array as it was declared, which the compiler then drops.
    __device__ __forceinline__ T &own(T &far)
    {
        if (!suit)
            return far;
        char *near = bytes + gaia_lane_number() * each;
        memcpy(near, (const void *)far, sizeof far);
        return *(T *)near;
    }
};

#define GAIA_ARRAY(name, alignment) \
    __shared__ gaia_arrays<decltype(gaia_far_##name), alignment> gaia_near_##name; \
    auto &name = gaia_near_##name.own(gaia_far_##name)

