/* The one file that is compiled separately for each libamdhip64.so.N. */
#include "sim/runtime/hip_abi.h"

const int sim_hip_major = SIM_HIP_MAJOR;
