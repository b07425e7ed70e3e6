/*
 * Locks between processes and threads, which the system drops when their holder dies. They work on
 * NFS. Children do not inherit them.
 */
#ifndef GAIA_BASE_LOCK_H
#define GAIA_BASE_LOCK_H

#include <stdbool.h>

enum {
    LOCK_FAILED = -1, /* the file cannot be made, or its file system has no locks */
    LOCK_BUSY = -2,
};

/* Locks a file, which is created if missing, and returns a descriptor open for appending to it. */
int lock_take(const char *path, bool wait);
/* Accepts what lock_take() returned, whatever it was. */
void lock_drop(int handle);

#endif
