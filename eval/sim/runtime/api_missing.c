/* These exist so that a program which links to them but does not call them still starts. */
#include "eval/sim/runtime/runtime.h"

#define MISSING(name)                                                                          \
    HIP_API(name, void)                                                                        \
    {                                                                                          \
        return HIP_CALL(runtime_unsupported(HIP_NOT_SUPPORTED, "this call is not simulated")); \
    }
#include "eval/sim/runtime/hip_missing.def"
