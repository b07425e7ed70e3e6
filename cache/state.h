/* The inside of `struct cache`, for this folder and the commands that maintain a cache. */
#ifndef GAIA_CACHE_STATE_H
#define GAIA_CACHE_STATE_H

#include "cache/cache.h"
#include "cache/keyring.h"
#include "cache/lock_file.h"
#include "cache/remote.h"
#include "cache/store.h"

struct cache {
    const struct settings *settings;
    struct store store;
    struct keyring keyring;
    struct remote_list remotes;
    struct lock_file lock_file;
    /* Why the store or the keys could not be loaded; ERROR_NONE if they were. */
    struct error store_fault, key_fault;
    /* The user asked for a transfer: wait longer, and try remotes that were down. */
    bool patient;
    bool last_chance;       /* a miss will fail the build, so those are tried too */
    bool checking_only;     /* the team's entries are checked, but not stored */
    struct strvec warnings; /* those already given */
    struct strvec seen; /* places, each followed by its version when it was last read or changed */
    struct strvec verdicts; /* this process's own, which a read-only store would forget */
};

/* As cache_open(), but without the warnings for `store_fault` and `key_fault`. */
struct cache *cache_open_quietly(const struct settings *settings, struct error *err);
/* Gives each warning once. */
void cache_warn(struct cache *cache, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Notes that this process is up to date with the entries at a place. */
void cache_note_seen(struct cache *cache, const char *place);
/* The name on this user's entries and keys. */
const char *cache_author(void);

/* Fails for an imported entry whose signer has since been taken off the trusted keys. */
int cache_check_trust(const struct cache *cache, const struct entry *entry, struct error *err);

/* Fills the fields that say which kernel, contract and toolchain an entry is for, and whose it is. */
void cache_describe_query(const struct cache_query *query, struct entry *entry);

#endif
