/* Frees space in the local cache. Remotes keep their history, and are never touched. */
#ifndef GAIA_CACHE_GC_H
#define GAIA_CACHE_GC_H

#include "cache/state.h"

struct gc_result {
    size_t entries, blobs, files;
};

/*
 * Removes index records, checkpoints and recordings unused for `max_age` seconds, and what killed
 * processes left. With `beaten_entries`, also entries of that age which a better one for the same
 * contract has replaced, unless they are pinned, locked, retired or yet to be pushed.
 */
int gc_run(struct cache *cache, double max_age, bool beaten_entries, struct gc_result *result,
           struct error *err);

#endif
