/* What a user does to the local cache by hand. */
#ifndef GAIA_CACHE_UPKEEP_H
#define GAIA_CACHE_UPKEEP_H

#include "cache/state.h"
#include "cache/walk.h"

/* As cache_open(), but it is patient with remotes, and fails where no entry could be read. */
struct cache *upkeep_open(const struct settings *settings, struct error *err);

/* Pins an entry in place of any other for its contract among those `known` at its place. */
int upkeep_pin(struct cache *cache, const struct entry_list *known, const struct entry *entry,
               struct error *err);

/* Checks the database, both copies of every entry and its signer, and mends what it can. */
int upkeep_audit(struct cache *cache, struct store_audit *audit, struct error *err);

struct upkeep_removed {
    size_t entries, blobs, files;
};

/*
 * Removes index records, checkpoints and recordings unused for `max_age` seconds, and what killed
 * processes left. With `beaten_entries`, also entries of that age which a better one for the same
 * contract has replaced, unless they are pinned, locked, retired or yet to be pushed.
 */
int upkeep_collect(struct cache *cache, double max_age, bool beaten_entries,
                   struct upkeep_removed *removed, struct error *err);

/* Says what stood between the last miss of each named kernel and the entry nearest to it. */
int upkeep_explain_misses(struct cache *cache, char *const *selectors, struct buf *out,
                          struct error *err);

#endif
