/* Takes the verdicts of this machine's trials into the cache, as measured evidence. */
#ifndef GAIA_CACHE_LEARN_H
#define GAIA_CACHE_LEARN_H

#include "cache/cache.h"

/*
 * Retires an entry whose code differed in a trial. Otherwise, where a GPU has tried it in classes that
 * it does not yet list, stores a successor that does. `account` gets a few words on what was done, or
 * nothing. Trials on the simulator are no evidence of speed.
 */
int learn_from_trials(struct cache *cache, const struct entry *entry, struct buf *account,
                      struct error *err);

#endif
