@INCLUDES@#include <string.h>

// This variant comes first and has a namespace, so that neither can see the other's names.
namespace {
namespace @NAME@ {

@SECOND@
} // namespace @NAME@
} // namespace

@FIRST@
namespace {
namespace @NAME@ {

template <int N, class T, class... Rest> struct gaia_nth : gaia_nth<N - 1, Rest...> {};
template <class T, class... Rest> struct gaia_nth<0, T, Rest...> {
    typedef T type;
};
template <int N, class... T> gaia_nth<N, T...> gaia_nth_of(hipError_t (*)(T...));
template <int N> using gaia_type = typename decltype(gaia_nth_of<N>(&@NAME@_first))::type;

// Each variant declares its own copy of a structure among the parameters, with the same layout.
template <class To> To gaia_read(const void *from, size_t offset = 0)
{
    To to;
    memcpy((void *)&to, (const char *)from + offset, sizeof(to));
    return to;
}

template <class... Parameters, class... Arguments>
hipError_t gaia_call(hipError_t (*launch)(Parameters...), const Arguments &...arguments)
{
    return launch(gaia_read<Parameters>(&arguments)...);
}

} // namespace @NAME@
} // namespace

hipError_t gaia_launch(@PARAMETERS@hipStream_t stream)
{
@VALUES@    // @CONDITION@
    if (@CODE@)
        return @NAME@_first(@ARGUMENTS@stream);
    return @NAME@::gaia_call(@NAME@::@NAME@_second, @ARGUMENTS@stream);
}
