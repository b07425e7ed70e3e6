
// The entry point for C.
namespace {

struct gaia_pointer {
    const void *address;
    template <class T> operator T *() const { return (T *)address; }
};

} // namespace

extern "C" const char *@NAME@_check(@SCALARS@)
{
    long long gaia_sizes[@SIZE_COUNT@];
    return gaia_refusal(@VALUES@gaia_sizes);
}

extern "C" int @NAME@_launch(@PARAMETERS@void *gaia_stream)
{
    if ((0@ADDRESSES@) % 16)
        return hipErrorInvalidValue;
    return gaia_launch(@ARGUMENTS@(hipStream_t)gaia_stream);
}
