#include "cache/database.h"

#include "base/asset.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BUSY_SECONDS 120
#define LONGEST_PAUSE 0.05

static const char *const tables[] = {"entries", "verdicts", "blobs", "pins", "misses"};

static int fail(struct database *database, int code, struct error *err)
{
    /* With fixed SQL, a plain error means that a table is missing. */
    database->corrupt = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    const char *cause =
        code == SQLITE_ERROR ? sqlite3_errmsg(database->handle) : sqlite3_errstr(code);
    if (code == SQLITE_BUSY && database->lacks_locks)
        cause = "its file system has no locks";
    if (code == SQLITE_IOERR && sqlite3_system_errno(database->handle))
        cause = strerror(sqlite3_system_errno(database->handle));
    return error_set(err, ERROR_SYSTEM, "%s/" DATABASE_FILE ": %s", database->dir, cause);
}

static void collect_row(sqlite3_stmt *prepared, const struct statement *statement)
{
    if (statement->bytes) {
        const void *data = sqlite3_column_blob(prepared, 0);
        buf_add(statement->bytes, data ? data : "", (size_t)sqlite3_column_bytes(prepared, 0));
    }
    for (int i = 0; statement->cells && i < sqlite3_column_count(prepared); i++) {
        const char *text = (const char *)sqlite3_column_text(prepared, i);
        strvec_push(statement->cells, text ? text : "");
    }
}

static int run_once(struct database *database, const struct statement *statement, struct error *err)
{
    sqlite3_stmt *prepared = NULL;
    int code = sqlite3_prepare_v2(database->handle, statement->sql, -1, &prepared, NULL), bound = 0;
    for (; code == SQLITE_OK && statement->args[bound]; bound++)
        code = sqlite3_bind_text(prepared, bound + 1, statement->args[bound], -1, SQLITE_STATIC);
    if (code == SQLITE_OK && statement->blob)
        code = sqlite3_bind_blob64(prepared, bound + 1, buf_str(statement->blob),
                                   statement->blob->len, SQLITE_STATIC);
    if (code == SQLITE_OK)
        while ((code = sqlite3_step(prepared)) == SQLITE_ROW)
            collect_row(prepared, statement);
    int status = code == SQLITE_DONE ? 0 : fail(database, code, err);
    if (status < 0 && statement->cells)
        strvec_release(statement->cells);
    sqlite3_finalize(prepared);
    return status;
}

static int run_script(struct database *database, const char *sql, struct error *err)
{
    int code = sqlite3_exec(database->handle, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : fail(database, code, err);
}

static int read_version(struct database *database, int64_t *version, struct error *err)
{
    SCOPED(strvec) cells = {0};
    int status =
        run_once(database, &(struct statement){"PRAGMA user_version", .cells = &cells}, err);
    if (status == 0 && cells.count)
        text_to_int(cells.items[0], version);
    if (status == 0 && *version > DATABASE_SCHEMA)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the cache in '%s' is from a newer Gaia (schema %lld, and this one reads "
                         "%d), so it is left untouched; upgrade Gaia, or set GAIA_CACHE_DIR",
                         database->dir, (long long)*version, DATABASE_SCHEMA);
    return status;
}

/* One transaction, so that a process killed here leaves the old version whole. */
static int migrate(struct database *database, struct error *err)
{
    int64_t version = 0;
    if (run_script(database, "BEGIN IMMEDIATE", err) < 0)
        return -1;
    int status = read_version(database, &version, err);
    bool is_new = version < DATABASE_FIRST_SCHEMA;
    for (int step = is_new ? DATABASE_FIRST_SCHEMA : (int)version + 1;
         status == 0 && step <= DATABASE_SCHEMA; step++) {
        SCOPED_TEXT *text = xasprintf("cache/assets/schema-%d.sql", step);
        text_replace(&text, xasprintf("%s PRAGMA user_version = %d;", asset_text(text), step));
        status = run_script(database, text, err);
    }
    if (status == 0 && is_new)
        database->refill(database->context);
    if (status == 0 && sqlite3_get_autocommit(database->handle)) /* SQLite has rolled back */
        status = fail(database, SQLITE_FULL, err);
    if (status == 0)
        return run_script(database, "COMMIT", err);
    sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

static ino_t inode_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_ino : 0;
}

static bool has_locks(const struct database *database)
{
    SCOPED_TEXT *path = path_join(database->dir, DATABASE_FILE ".lock");
    int lock = lock_take(path, false);
    bool missing = lock == LOCK_FAILED && file_exists(path) && access(path, W_OK) == 0;
    lock_drop(lock);
    return !missing;
}

/* SQLite takes a file system without locks for a busy one, and would wait in vain. */
static int keep_waiting(void *context, int attempts)
{
    struct database *database = context;
    if (attempts == 0) {
        database->busy_since = clock_now();
        database->lacks_locks = !has_locks(database);
    }
    if (database->lacks_locks || clock_now() > database->busy_since + BUSY_SECONDS)
        return false;
    clock_sleep(fmin(LONGEST_PAUSE, 1e-3 * (attempts + 1)));
    return true;
}

static int connect_to(struct database *database, const char *path, struct error *err)
{
    int code =
        sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    int64_t version = 0;
    database->inode = inode_of(path);
    database->corrupt = false;
    int status = code == SQLITE_OK ? 0 : fail(database, code, err);
    if (status == 0) {
        sqlite3_busy_handler(database->handle, keep_waiting, database);
        database->read_only =
            sqlite3_db_readonly(database->handle, "main") == 1 || access(database->dir, W_OK) < 0;
        status = read_version(database, &version, err);
    }
    if (status == 0 && version < DATABASE_SCHEMA)
        status = migrate(database, err);
    if (status < 0)
        database_close(database);
    return status;
}

/* Copies each table's rows as far as they can be read. */
static void salvage(struct database *database, const char *old_path)
{
    if (run_once(database, &(struct statement){"ATTACH ?1 AS old", {old_path}}, NULL) < 0)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        SCOPED_TEXT *sql =
            xasprintf("INSERT OR IGNORE INTO main.%s SELECT * FROM old.%s", tables[i], tables[i]);
        run_script(database, sql, NULL);
    }
    run_script(database, "DETACH old", NULL);
}

static int set_aside(const char *path, const char *old_path, struct error *err)
{
    SCOPED_TEXT *journal = xasprintf("%s-journal", path),
                *old_journal = xasprintf("%s-journal", old_path);
    (void)rename(journal, old_journal);
    return rename(path, old_path) < 0 ? error_errno(err, "cannot set the corrupt '%s' aside", path)
                                      : 0;
}

static int rebuild(struct database *database, const char *path, struct error *err)
{
    SCOPED_TEXT *old_path = xasprintf("%s.corrupt-%lld-%08" PRIx32, path, (long long)time(NULL),
                                      (uint32_t)random_secret());
    if (set_aside(path, old_path, err) < 0 || connect_to(database, path, err) < 0)
        return -1;
    salvage(database, old_path);
    log_warning("the cache database was corrupt; it is kept as '%s', and a new one was built "
                "from what could be read",
                old_path);
    return 0;
}

/*
 * One process at a time does this. Otherwise one that had just opened a corrupt file could take the
 * new file, or its journal, for part of it.
 */
static int reopen(struct database *database, bool found_corrupt, struct error *err)
{
    SCOPED_TEXT *path = path_join(database->dir, DATABASE_FILE);
    SCOPED_TEXT *lock_path = xasprintf("%s.lock", path);
    database_close(database);
    database->recovering = true;
    int lock = lock_take(lock_path, true);
    /* Another process may have rebuilt it while this one waited. */
    bool is_corrupt = found_corrupt && inode_of(path) == database->inode;
    int status = is_corrupt ? -1 : connect_to(database, path, err);
    if (is_corrupt || (status < 0 && database->corrupt))
        status = rebuild(database, path, err);
    database->recovering = false;
    lock_drop(lock);
    return status;
}

int database_open(struct database *database, struct error *err)
{
    return dir_make(database->dir, err) < 0 ? -1 : reopen(database, false, err);
}

int database_open_in_memory(struct database *database, struct error *err)
{
    database->in_memory = true;
    return connect_to(database, ":memory:", err);
}

void database_close(struct database *database)
{
    sqlite3_close(database->handle);
    database->handle = NULL;
}

/* Whether another process has replaced the file since it was opened. */
static bool has_moved(const struct database *database)
{
    int moved = 0;
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

int database_run(struct database *database, const struct statement *statement, struct error *err)
{
    if (database->handle && !database->recovering && has_moved(database) &&
        database_open(database, err) < 0)
        return -1;
    if (!database->handle)
        return error_set(err, ERROR_SYSTEM, "the cache in '%s' is not usable", database->dir);
    if (run_once(database, statement, err) == 0)
        return 0;
    if (!database->corrupt || database->recovering || reopen(database, true, err) < 0)
        return -1;
    return run_once(database, statement, err);
}

int database_check(struct database *database, struct error *err)
{
    SCOPED(strvec) cells = {0};
    int status =
        database_run(database, &(struct statement){"PRAGMA integrity_check", .cells = &cells}, err);
    if (status == 0 && !strvec_contains(&cells, "ok"))
        status = reopen(database, true, err);
    return status;
}
