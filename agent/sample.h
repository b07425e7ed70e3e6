/* One recorded launch of each kernel, with its data. It stays in the local cache, for the tests. */
#ifndef GAIA_AGENT_SAMPLE_H
#define GAIA_AGENT_SAMPLE_H

#include "cache/cache.h"
#include "eval/record/capture.h"

/* Keeps the heaviest launch that has data, in place of the kernel's last one. */
void sample_store(struct cache *cache, const struct captured_kernel *kernel);
/* If there is one, call captured_shape_release(). */
bool sample_load(struct cache *cache, const char *symbol, struct captured_shape *launch);

#endif
