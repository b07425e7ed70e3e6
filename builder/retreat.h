/* What to tune for where the evaluator refutes a recorded contract: the heaviest launch alone. */
#ifndef GAIA_BUILDER_RETREAT_H
#define GAIA_BUILDER_RETREAT_H

#include "cache/cache.h"
#include "kernel/kernel.h"

/* False if `recorded` is no wider, or a length is unknown. Release `narrow` either way. */
bool retreat_contract(struct contract *narrow, const struct contract *recorded,
                      const struct kernel *kernel, struct cache *cache);

#endif
