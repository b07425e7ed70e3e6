/* These exist so that a program which links to them but does not call them still starts. */
#include "sim/runtime/runtime.h"

#define MISSING(name) \
    HIP_API(name, runtime_unsupported(HIP_NOT_SUPPORTED, "this call is not simulated"), void)
#include "sim/runtime/hip_missing.def"
