/*
 * The index in front of the cache, like ccache's direct mode: from a command and the contents of
 * the files that it read to a blob. It is made of plain files, so that gaia-cc serves a hit with
 * no library but xxHash. A record lapses by itself when an entry under one of its keys is added,
 * removed, pinned or retired, when a setting that steers lookups changes (the lock file and trusted
 * keys included), and when it is time to ask the remotes again.
 */
#ifndef GAIA_CACHE_DIRECT_H
#define GAIA_CACHE_DIRECT_H

#include "base/hash.h"
#include "base/settings.h"
#include "base/strvec.h"

/* A cache entry that the blob was made from. Each is counted as a hit when the record is used. */
struct direct_use {
    struct hash key;
    const char *target, *kernel;
    double seconds, dollars; /* what the entry cost */
};

struct direct_record {
    const struct strvec *files; /* absolute; one that does not exist must go on not existing */
    int64_t started; /* direct_clock() before they were read; a later change voids the record */
    const struct direct_use *uses;
    size_t use_count;
    const void *blob;
    size_t blob_size;
};

int64_t direct_clock(void);

/* `command` is the caller's hash of all else that matters: arguments, folder, environment. */
bool direct_find(const struct settings *settings, struct hash command, struct buf *blob);
/* Failure is silent, since it only costs the next build some time. */
void direct_store(const struct settings *settings, struct hash command,
                  const struct direct_record *record);

/*
 * A file that is rewritten whenever the entries under a key change, for depfiles: it makes the next
 * build pick up a better entry. It is created if missing; NULL if that fails. Caller frees.
 */
char *direct_stamp_path(const struct settings *settings, struct hash key, const char *target);

#endif
