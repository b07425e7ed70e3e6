/*
 * SQLite, with migrations and recovery. It uses the rollback journal, which unlike WAL works in a
 * home folder on NFS.
 */
#ifndef GAIA_CACHE_DATABASE_H
#define GAIA_CACHE_DATABASE_H

#include "base/error.h"
#include "base/strvec.h"

#include <sys/types.h>

#define DATABASE_FILE "cache.db"

enum {
    DATABASE_FIRST_SCHEMA = 2,
    DATABASE_SCHEMA = 3
};

struct database {
    /* Set before opening. `refill` puts into a new database what the owner has elsewhere. */
    const char *dir;
    void (*refill)(void *context);
    void *context;

    struct sqlite3 *handle; /* NULL where it could not be opened */
    ino_t inode;
    bool read_only, in_memory;
    bool corrupt, recovering, lacks_locks;
    double busy_since;
};

/* One SQL statement. Values are only ever bound, never spliced. */
struct statement {
    const char *sql;
    const char *args[8];    /* for ?1, ?2 and so on, up to a NULL */
    const struct buf *blob; /* bound after them */
    struct strvec
        *cells;        /* gets every column of every row as text, NULL as ""; emptied on failure */
    struct buf *bytes; /* gets the first column of every row as it is */
};

/*
 * Opens, creates or migrates the database; a corrupt one is set aside and rebuilt, with a warning.
 * One from a newer Gaia is left untouched, and is an ERROR_UNSUPPORTED.
 */
int database_open(struct database *database, struct error *err);
/* For where that fails: a database that lasts as long as the process, filled by `refill`. */
int database_open_in_memory(struct database *database, struct error *err);
void database_close(struct database *database);
/* Runs a statement. If that finds corruption, it recovers in the same way and runs it again. */
int database_run(struct database *database, const struct statement *statement, struct error *err);
/* Reads every page, and recovers if any is bad. */
int database_check(struct database *database, struct error *err);

#endif
