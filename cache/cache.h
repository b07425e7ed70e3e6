/*
 * The cache of tuned kernels: a local SQLite database, with the team's remotes behind it.
 *
 * A fault in the cache never fails a build. A corrupt database is set aside and rebuilt, a cache
 * that cannot be written still gives hits, and a dead remote is skipped, each with one warning.
 * One thread at a time may use a `struct cache`.
 */
#ifndef GAIA_CACHE_CACHE_H
#define GAIA_CACHE_CACHE_H

#include "base/settings.h"
#include "cache/entry.h"

struct cache;
struct contract;
struct kernel;

/* `settings` must outlive the cache. NULL only for a malformed setting (an ERROR_INPUT). */
struct cache *cache_open(const struct settings *settings, struct error *err);
void cache_close(struct cache *cache);

struct cache_query {
    const struct kernel *kernel;     /* gives the key, the name and the text */
    const char *target;              /* without feature suffixes */
    const struct contract *contract; /* what the entry must cover; NULL: take the newest */
    const char *stamp; /* one line: the toolchain's identity and the evaluator's version */
    bool
        can_measure; /* a GPU is at hand: offer a simulated entry under GAIA_EVIDENCE=measured too */
};

struct cache_match {
    struct entry entry;
    bool stale; /* it has not passed under the query's stamp: evaluate it, then cache_judge() */
    bool other_shapes; /* its speed was judged on other shapes than the query's */
    bool remote;       /* it has just come from a remote */
    bool pinned;       /* chosen by `gaia cache pin` or a lock file: do not reopen it */
};

/*
 * Finds the best entry that covers the query, here or else on the remotes: pinned, then measured,
 * then timed on the query's shapes, then faster. It honours GAIA_EVIDENCE and the lock file, and counts nothing. The caller releases
 * `match->entry`.
 */
bool cache_find(struct cache *cache, const struct cache_query *query, struct cache_match *match);
/* Completes `entry`, stores it, signs it and pushes it. Warns if it could not be stored. */
void cache_store(struct cache *cache, const struct cache_query *query, struct entry *entry);
/* Remembers how a stale entry fared under the query's stamp. One that failed is not found again
 * under that stamp. */
void cache_judge(struct cache *cache, const struct cache_query *query, const struct entry *entry,
                 bool passed);
/* 1 if the entry has passed under that stamp, 0 if it has failed, and -1 if nobody knows. */
int cache_verdict(struct cache *cache, const struct entry *entry, const char *stamp);
/* Stores a changed copy of a stored entry, under a new id and this user's name. All is borrowed. */
int cache_store_successor(struct cache *cache, const struct entry *changed, struct error *err);
/* Withdraws an entry here and for the team, as when a GPU does not confirm a simulated gain. */
int cache_retire(struct cache *cache, const struct entry *entry, const char *reason,
                 struct error *err);

/* Whether no other process has changed the entries that this one has looked up, since it did. */
bool cache_lookups_hold(const struct cache *cache);

/* Whether an entry with this very source was retired, so that a search should pass it over. */
bool cache_source_is_retired(struct cache *cache, const struct cache_query *query,
                             const char *source);

/*
 * Adds local entries to the list, newest first, less retired ones. `selector` is a kernel's name or
 * the start of an id or key; it and `target` may be NULL, and `limit` 0, for all.
 */
void cache_list(struct cache *cache, const char *selector, const char *target, size_t limit,
                struct entry_list *list);

enum cache_counter {
    CACHE_HITS, /* a hit from a remote is counted here as well */
    CACHE_REMOTE_HITS,
    CACHE_MISSES,
    CACHE_AGENT_RUNS,
    CACHE_COUNTER_COUNT,
};

/* Counts a hit, or a remote hit and a hit, with the time and dollars that it saved. */
void cache_count_hit(struct cache *cache, const struct cache_match *match);
void cache_count(struct cache *cache, const struct cache_query *query, enum cache_counter counter);

/*
 * The right to tune one kernel for one target. Waits for a process that holds it, saying so, and
 * returns a handle for cache_unlock(); look in the cache again afterwards. The system drops the
 * lock when its holder dies. Where no lock can be had, the handle is -1 and tuning goes on.
 */
int cache_lock(struct cache *cache, const struct cache_query *query);
void cache_unlock(int handle);

/* Local data under a name of the caller's making. It is never shared, and `gc` drops it when old. */
enum cache_shelf {
    CACHE_CHECKPOINTS,
    CACHE_RECORDINGS,
    CACHE_MANIFESTS,
    CACHE_SAMPLES,
    CACHE_LIBRARIES,
    CACHE_SHELF_COUNT,
};

/* Appends the data to `out`, if there is any. */
bool cache_blob_get(struct cache *cache, enum cache_shelf shelf, struct hash name, struct buf *out);
void cache_blob_put(struct cache *cache, enum cache_shelf shelf, struct hash name, const void *data,
                    size_t size);
void cache_blob_remove(struct cache *cache, enum cache_shelf shelf, struct hash name);

#endif
