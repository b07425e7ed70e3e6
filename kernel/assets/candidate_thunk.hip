
#line 1 "@FILE@"
using gaia_parameters = decltype(gaia_thunk::parameters_of(&gaia_launch));
static_assert(gaia_parameters::count == @COUNT@ + 1, "gaia: it takes the wrong number of parameters.");
@CHECKS@
static_assert(std::is_same<gaia_parameters::at<@COUNT@>, hipStream_t>::value,
              "gaia: its last parameter is no stream.");

extern "C" hipError_t gaia_entry(void **gaia_args, hipStream_t gaia_stream)
{
    return gaia_launch(@ARGUMENTS@gaia_stream);
}
