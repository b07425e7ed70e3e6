/* What torch.compile would run for a PyTorch reference, timed on the simulator. */
#ifndef GAIA_AGENT_FRONTEND_TORCH_PEER_H
#define GAIA_AGENT_FRONTEND_TORCH_PEER_H

#include "agent/frontend/frontend.h"

/*
 * The result, a new reference, has "seconds" and "launches". "library_seconds" is the part that
 * Gaia's kernels take in place of a library's, and "least_library_seconds" the least that any could.
 * "checked" says that the results were compared with eager PyTorch's. NULL on failure.
 */
json_t *peer_time(const struct frontend *frontend, const struct frontend_spec *spec,
                  const struct shape *shape, struct error *err);

#endif
