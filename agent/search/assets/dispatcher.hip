@INCLUDES@#include <string.h>

#define gaia_launch gaia_launch_small
@SMALL@
#undef gaia_launch

namespace gaia_large {
#define gaia_launch gaia_launch_large
@LARGE@
#undef gaia_launch

// Each variant declares its own copy of a structure among the parameters, with the same layout.
template <class To, class From> static To gaia_same_bytes(const From &from)
{
    To to;
    memcpy((void *)&to, (const void *)&from, sizeof(to));
    return to;
}

template <class Result, class... Parameters, class... Arguments>
static Result gaia_call(Result (*launch)(Parameters...), const Arguments &...arguments)
{
    return launch(gaia_same_bytes<Parameters>(arguments)...);
}
}

@SIGNATURE@
{
    if (@CONDITION@)
        return gaia_launch_small(@ARGUMENTS@, @STREAM@);
    return gaia_large::gaia_call(gaia_large::gaia_launch_large, @ARGUMENTS@, @STREAM@);
}
