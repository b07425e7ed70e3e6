/*
 * The index in front of the cache, like ccache's direct mode: from a command and the contents of
 * the files that it read to a blob. It is made of plain files, so that gaia-cc serves a hit with
 * no library but xxHash. A record lapses by itself when an entry under one of its keys is added,
 * removed, pinned or retired, and with any change to the settings, the compiler's variables or Gaia
 * itself. When it is time to ask the remotes again, a lookup first runs `gaia`.
 */
#ifndef GAIA_CACHE_DIRECT_H
#define GAIA_CACHE_DIRECT_H

#include "base/hash.h"
#include "base/memo.h"
#include "base/settings.h"
#include "base/strvec.h"

/* A cache entry that the blob was made from. Each is counted as a hit when the record is used. */
struct direct_use {
    struct hash key;
    const char *target, *kernel;
    double seconds, dollars; /* what the entry cost */
};

struct direct_record {
    const struct strvec *files; /* absolute, or NULL; a missing one must stay missing */
    int64_t started; /* memo_clock() before they were read; a later change voids the record */
    const struct direct_use *uses;
    size_t use_count;
    const void *blob;
    size_t blob_size;
    const struct strvec *signals; /* as in struct memo_sources */
};

/* `command` is the caller's hash of all else that matters: its arguments and folder. */
bool direct_find(const struct settings *settings, struct hash command, struct buf *blob);
/* Failure is silent, since it only costs the next build some time. */
void direct_store(const struct settings *settings, struct hash command,
                  const struct direct_record *record);

/*
 * Asks that `output`, a finished object or program, be made again when the entries at `place`
 * change. It is then dated back, if it is still the same file, so that make and ninja rebuild it.
 */
void direct_watch(const struct settings *settings, const char *place, const char *output);
/* Appends the files whose contents count as settings: gaia.ini, the lock file and trusted keys. */
void direct_list_settings_files(const struct settings *settings, struct strvec *files);

/* For the cache itself: a word that changes whenever the entries at `place` do. */
struct hash_hex direct_version(const char *cache_dir, const char *place);
/* The entries at `place` have changed. */
void direct_announce_change(const char *cache_dir, const char *place);

#endif
