
// gaia_launch() runs only inside the verified contract:
// @CONTRACT@
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <tuple>

namespace {

template <class... T> std::tuple<T...> gaia_parameters_of(hipError_t (*)(T...));
template <int N>
using gaia_parameter = typename std::tuple_element<N, decltype(gaia_parameters_of(&GAIA_UNGUARDED))>::type;

template <class T> T gaia_field(const void *parameter, size_t offset)
{
    T value;
    memcpy(&value, (const char *)parameter + offset, sizeof value);
    return value;
}

// A 16-bit float with that many bits of fraction.
template <int FRACTION> double gaia_widen(unsigned short bits)
{
    const int top = 0x7fff >> FRACTION, power = (bits & 0x7fff) >> FRACTION, rest = bits % (1 << FRACTION);
    const double size = power == top ? (rest ? NAN : INFINITY)
                                     : ldexp(rest + (power ? 1 << FRACTION : 0), power + !power - top / 2 - FRACTION);
    return bits >> 15 ? -size : size;
}

struct gaia_span {
    uintptr_t start, bytes;
    bool fits(uintptr_t alignment) const { return (start || !bytes) && start % alignment == 0; }
    bool meets(gaia_span other, bool may_be_equal) const
    {
        return start < other.start + other.bytes && other.start < start + bytes &&
               !(may_be_equal && start == other.start);
    }
};

// Says how a launch breaks the contract. If it does not, `sizes` gets the let names and the lengths.
const char *gaia_refusal(@VARIABLES@, long long *sizes)
{
@CHECKS@    (void)sizes;
    return nullptr;
}

} // namespace

hipError_t gaia_launch(@PARAMETERS@hipStream_t stream)
{
@VALUES@    long long sizes[@SIZE_COUNT@ + 1];
    if (gaia_refusal(@NAMES@, sizes))
        return hipErrorInvalidValue;
@SPANS@    if (false@FAULTS@)
        return hipErrorInvalidValue;
    return GAIA_UNGUARDED(@ARGUMENTS@stream);
}
