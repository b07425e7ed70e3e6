/* The major version of HIP that this copy of the library stands in for: 5, 6 or 7. */
#ifndef GAIA_SIM_RUNTIME_HIP_VERSION_H
#define GAIA_SIM_RUNTIME_HIP_VERSION_H

extern const int sim_hip_major;

#endif
