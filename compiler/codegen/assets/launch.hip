typedef @INDEX@ index_t;
typedef unsigned @INDEX@ uindex_t;

static __global__ __launch_bounds__(BLOCK@WAVES@) void @NAME@_@NUMBER@(@PARAMETERS@index_t first, index_t groups@MORE_PARAMETERS@)
{
@GROUP@@BODY@}

static bool run(@HOST_PARAMETERS@hipStream_t stream)
{
    typedef long long index_t;
    typedef unsigned long long uindex_t __attribute__((unused));
@SETUP@    for (index_t first = 0; first < @BLOCKS@; first += gaia_most_groups)
        @NAME@_@NUMBER@<<<(unsigned)gaia_min<index_t>(@BLOCKS@ - first, gaia_most_groups), BLOCK, 0, stream>>>(@ARGUMENTS@first, groups@MORE_ARGUMENTS@);
    return true;
}

} // namespace gaia_step@NUMBER@
