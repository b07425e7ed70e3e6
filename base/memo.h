/*
 * A memo is a file that remembers a result for as long as the files that it came from stay as they
 * were. It carries a checksum, so a damaged memo is simply not found. Memos suit one machine only.
 */
#ifndef GAIA_BASE_MEMO_H
#define GAIA_BASE_MEMO_H

#include "base/error.h"
#include "base/strvec.h"

#include <stdint.h>

struct memo_sources {
    const struct strvec *files; /* one that does not exist must go on not existing */
    /*
     * 0: a file counts as changed when its size or times do. Otherwise only its contents count, and
     * this is memo_clock() from before the files were read: a later change makes the store fail.
     */
    int64_t read_since;
    const struct strvec *signals; /* more files, which count as they are now; may be NULL */
};

/* Nanoseconds on the clock that stamps files. */
int64_t memo_clock(void);
/* Makes missing folders. */
int memo_store(const char *path, const struct memo_sources *sources, const void *data, size_t size,
               struct error *err);
/* Appends the result to `out` if the memo is there and still holds. */
bool memo_load(const char *path, struct buf *out);

#endif
