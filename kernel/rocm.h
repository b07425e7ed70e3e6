/* Where ROCm may be on this machine, besides where PATH and the dynamic loader lead. */
#ifndef GAIA_KERNEL_ROCM_H
#define GAIA_KERNEL_ROCM_H

#include "base/strvec.h"

/* Appends ROCM_PATH, AMD's folder and the one that fetch-rocm fills. They need not exist. */
void rocm_roots(struct strvec *roots);

#endif
