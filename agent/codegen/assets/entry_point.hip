
// The entry point for C.
namespace {

struct gaia_pointer {
    const void *address;
    template <class T> operator T *() const { return (T *)address; }
};

const char *gaia_refusal(@VARIABLES@)
{
@CHECKS@    return nullptr;
}

} // namespace

extern "C" const char *@NAME@_check(@SCALARS@)
{
    return gaia_refusal(@VALUES@);
}

extern "C" int @NAME@_launch(@PARAMETERS@void *gaia_stream)
{
    if (@NAME@_check(@SCALAR_NAMES@) || (0@ADDRESSES@) % 16)
        return hipErrorInvalidValue;
    return gaia_launch(@ARGUMENTS@(hipStream_t)gaia_stream);
}
