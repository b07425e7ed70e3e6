namespace {

// A GPU has no division of integers, so the host inverts the sizes that a kernel divides by.
template <int N> struct gaia_inverses {
    uint64_t of[N];
};

// The fraction by which the next power of two exceeds the size, in 64 bits.
inline uint64_t gaia_invert(long long size)
{
    if (size < 2)
        return 0;
    const uint64_t excess = (1ull << (64 - __builtin_clzll(size - 1))) - size;
    return (uint64_t)(((unsigned __int128)excess << 64) / (uint64_t)size);
}

// Granlund and Montgomery's method, which is exact for any value up to the top bit alone. A size of 0 counts as 1.
GAIA_DEVICE unsigned gaia_by_inverse(unsigned value, int size, uint64_t inverse)
{
    return (__umulhi(value, (unsigned)(inverse >> 32) + 1) + value) >> (size < 2 ? 0 : 32 - __clz(size - 1));
}
GAIA_DEVICE unsigned long long gaia_by_inverse(unsigned long long value, long long size, uint64_t inverse)
{
    return (__umul64hi(value, inverse + 1) + value) >> (size < 2 ? 0 : 64 - __clzll(size - 1));
}

template <class T, bool MAY_BE_NEGATIVE> GAIA_DEVICE T gaia_divide(T value, T size, uint64_t inverse)
{
    const typename std::make_unsigned<T>::type sign = MAY_BE_NEGATIVE && value < 0 ? -1 : 0;
    return (gaia_by_inverse((value ^ sign) - sign, size, inverse) ^ sign) - sign;
}

template <class T, bool MAY_BE_NEGATIVE> GAIA_DEVICE T gaia_modulo(T value, T size, uint64_t inverse)
{
    return value - gaia_divide<T, MAY_BE_NEGATIVE>(value, size, inverse) * gaia_max<T>(size, 1);
}

} // namespace
