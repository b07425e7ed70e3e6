/* What the runtime puts in device memory for a launch: arguments, dispatch packet and queue. */
#ifndef GAIA_SIM_RUNTIME_KERNARG_H
#define GAIA_SIM_RUNTIME_KERNARG_H

#include "sim/engine/dispatch.h"

/*
 * Sets the launch's kernarg, packet and queue, which stay valid until the next call. `args` has
 * the explicit arguments. Returns false if memory has run out.
 */
bool kernarg_fill(struct sim_launch *launch, const uint8_t *args, size_t arg_bytes);

#endif
