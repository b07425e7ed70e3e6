/* The shared library through which the back end of torch.compile launches a kernel. */
#ifndef GAIA_AGENT_FRONTEND_TORCH_LIBRARY_H
#define GAIA_AGENT_FRONTEND_TORCH_LIBRARY_H

#include "agent/frontend/frontend.h"

/*
 * Compiles an output, which has its entry point, as candidates are compiled, or takes that from the
 * cache. The library holds CUDA's runtime, but wants HIP's in the process. Its gaia_set_allocator()
 * must be given a source of scratch memory before any launch.
 */
int library_write(const struct frontend *frontend, struct cache *cache, const char *source,
                  const char *path, struct error *err);

#endif
