/* A lock file names the exact entries that a build may use: an id and a place on each line. */
#ifndef GAIA_CACHE_LOCK_FILE_H
#define GAIA_CACHE_LOCK_FILE_H

#include "cache/entry.h"

/* `{0}` stands for no lock file. */
struct lock_file {
    bool present;
    struct strvec ids, places;
};

/* Faults are ERROR_INPUT. Release it whether or not this fails. */
int lock_file_read(struct lock_file *lock_file, const char *path, struct error *err);
void lock_file_release(struct lock_file *lock_file);
/* Appends an entry's line, after the file's heading if `out` is empty. */
void lock_file_add(struct buf *out, const struct entry *entry);

#endif
