#include "cache/store.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SHORTEST_PREFIX = 4,
    MANY = 1000
};

/* Indexed by `imported`. */
static const char *const folders[] = {"entries", "imported"};

void store_show_progress(const char *activity, size_t done, size_t count)
{
    if (count >= MANY && done % (MANY / 10) == 0)
        log_progress((double)done / (double)count, "%s the cache: %zu of %zu", activity, done,
                     count);
    if (count >= MANY && done + 1 == count)
        log_progress_end();
}

static char *file_of(const struct store *store, const char *place, const char *id, bool imported)
{
    return xasprintf("%s/%s/%s/%s" ENTRY_EXTENSION, store->dir, folders[imported], place, id);
}

static int read_file(const char *path, bool imported, struct entry *entry, struct error *err)
{
    struct buf text = {0};
    int status = file_read(path, ENTRY_MAX_BYTES, &text, err);
    if (status == 0)
        status = entry_parse(entry, buf_str(&text), err);
    entry->imported = imported;
    buf_release(&text);
    return status;
}

static int write_file(const struct store *store, const struct entry *entry, const struct buf *text,
                      struct error *err)
{
    char *path =
        file_of(store, entry_place_of(entry->key, entry->target).text, entry->id, entry->imported);
    char *dir = path_dir(path);
    int status = dir_make(dir, err);
    if (status == 0)
        status = file_write_durably(path, text->data, text->len, 0666, err);
    free(dir);
    free(path);
    return status;
}

static int write_row(struct store *store, const struct entry *entry, struct error *err)
{
    struct buf text = {0};
    entry_format(entry, &text);
    char created[24];
    snprintf(created, sizeof(created), "%" PRId64, entry->created);
    struct entry_place place = entry_place_of(entry->key, entry->target);
    struct statement insert = {
        "INSERT OR REPLACE INTO entries (id, place, kernel, created, text, imported) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        {entry->id, place.text, entry->kernel, created, text.data, entry->imported ? "1" : "0"}};
    int status = database_run(&store->database, &insert, err);
    buf_release(&text);
    return status;
}

/* Appends the entry files under a place, which may be a pattern. */
static void list_files(const struct store *store, const char *place, bool imported,
                       struct strvec *paths)
{
    struct buf pattern = {0};
    for (const char *c = store->dir; *c; c++)
        buf_printf(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    buf_printf(&pattern, "/%s/%s/*" ENTRY_EXTENSION, folders[imported], place);
    glob_t found;
    if (glob(pattern.data, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strvec_push(paths, found.gl_pathv[i]);
    globfree(&found);
    buf_release(&pattern);
}

static int has_row(struct store *store, const char *id, bool *found, struct error *err)
{
    struct strvec cells = {0};
    struct statement select = {"SELECT 1 FROM entries WHERE id = ?1", {id}, .cells = &cells};
    int status = database_run(&store->database, &select, err);
    *found = cells.count > 0;
    strvec_release(&cells);
    return status;
}

/* Gives a row to each readable file that has none, and counts them. */
static int index_files(struct store *store, size_t *added, struct error *err)
{
    int status = 0;
    for (size_t imported = 0; imported < ARRAY_SIZE(folders); imported++) {
        struct strvec paths = {0};
        list_files(store, "*/*", imported, &paths);
        for (size_t i = 0; status == 0 && i < paths.count; i++) {
            struct entry entry = {0};
            bool found = true;
            store_show_progress("reading the files of", i, paths.count);
            if (read_file(paths.items[i], imported, &entry, NULL) == 0)
                status = has_row(store, entry.id, &found, err);
            if (status == 0 && !found)
                status = write_row(store, &entry, err);
            *added += !found;
            entry_release(&entry);
        }
        strvec_release(&paths);
    }
    return status;
}

static int refill(void *context, struct error *err)
{
    size_t added = 0;
    return index_files(context, &added, err);
}

int store_open(struct store *store, char *dir, struct error *err)
{
    *store = (struct store){dir, {dir, refill, store}};
    int status = database_open(&store->database, err);
    store->from_newer_gaia = status < 0 && err->kind == ERROR_UNSUPPORTED;
    return status;
}

void store_close(struct store *store)
{
    database_close(&store->database);
    free(store->dir);
}

int store_put(struct store *store, const struct entry *entry, struct error *err)
{
    if (store->from_newer_gaia)
        return error_set(err, ERROR_UNSUPPORTED, "the cache is from a newer Gaia");
    struct buf text = {0};
    entry_format(entry, &text);
    int status = text.len > ENTRY_MAX_BYTES
                     ? error_set(err, ERROR_INPUT, "the entry is over %d bytes", ENTRY_MAX_BYTES)
                     : write_file(store, entry, &text, err);
    buf_release(&text);
    if (status < 0)
        return -1;
    if (store->database.handle)
        status = write_row(store, entry, err);
    direct_announce_change(store->dir, entry_place_of(entry->key, entry->target).text);
    return status;
}

int store_remove(struct store *store, const struct entry *entry, struct error *err)
{
    static const char *const deletions[] = {"DELETE FROM entries WHERE id = ?1",
                                            "DELETE FROM pins WHERE id = ?1",
                                            "DELETE FROM verdicts WHERE id = ?1"};
    struct entry_place place = entry_place_of(entry->key, entry->target);
    int status = 0;
    for (size_t imported = 0; status == 0 && imported < ARRAY_SIZE(folders); imported++) {
        char *path = file_of(store, place.text, entry->id, imported), *dir = path_dir(path);
        if (unlink(path) < 0 && errno != ENOENT)
            status = error_errno(err, "cannot remove '%s'", path);
        rmdir(dir);
        free(path);
        free(dir);
    }
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(deletions); i++)
        status =
            database_run(&store->database, &(struct statement){deletions[i], {entry->id}}, err);
    direct_announce_change(store->dir, place.text);
    return status;
}

enum {
    COLUMN_ID,
    COLUMN_TEXT,
    COLUMN_IMPORTED,
    COLUMN_PINNED,
    COLUMN_COUNT
};

static int select_rows(struct store *store, const char *place, struct strvec *cells,
                       struct error *err)
{
    struct statement select = {"SELECT id, text, imported, id IN (SELECT id FROM pins) "
                               "FROM entries WHERE place = ?1 ORDER BY created, rowid",
                               {place},
                               .cells = cells};
    return database_run(&store->database, &select, err);
}

/* Returns how many of the two copies are sound; the file is read only if asked or needed. */
static int read_row(const struct store *store, const char *place, char *const *row, bool both,
                    struct entry *entry)
{
    bool imported = !text_equal(row[COLUMN_IMPORTED], "0");
    struct error err;
    int sound = entry_parse(entry, row[COLUMN_TEXT], &err) == 0;
    if (!sound || both) {
        struct entry copy = {0};
        char *path = file_of(store, place, row[COLUMN_ID], imported);
        if (read_file(path, imported, &copy, NULL) == 0) {
            entry_release(entry);
            *entry = copy;
            sound++;
        }
        free(path);
    }
    if (!sound)
        log_warning("the cache entry %.12s is not used: %s", row[COLUMN_ID], err.message);
    entry->imported = imported;
    entry->pinned = text_equal(row[COLUMN_PINNED], "1");
    return sound;
}

static void load_files(const struct store *store, const char *place, struct entry_list *list)
{
    for (size_t imported = 0; imported < ARRAY_SIZE(folders); imported++) {
        struct strvec paths = {0};
        list_files(store, place, imported, &paths);
        for (size_t i = 0; i < paths.count; i++) {
            struct entry entry = {0};
            if (read_file(paths.items[i], imported, &entry, NULL) == 0)
                entry_list_take(list, &entry);
        }
        strvec_release(&paths);
    }
}

void store_load(struct store *store, const char *place, struct entry_list *list)
{
    if (store->from_newer_gaia)
        return;
    struct strvec cells = {0};
    size_t before = list->count;
    bool has_database = select_rows(store, place, &cells, NULL) == 0;
    /* A full disk or a kill may have come between an entry's file and its row. */
    if (!has_database || !cells.count)
        load_files(store, place, list);
    for (size_t i = before; has_database && i < list->count; i++)
        write_row(store, &list->items[i], NULL);
    for (size_t i = 0; i + COLUMN_COUNT <= cells.count; i += COLUMN_COUNT) {
        struct entry entry;
        if (read_row(store, place, cells.items + i, false, &entry))
            entry_list_take(list, &entry);
    }
    strvec_release(&cells);
}

void store_load_briefs(struct store *store, char *const *places, size_t count,
                       struct entry_list *lists)
{
    /* One statement for many places, which it finds at equal distances in a blob. */
    struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%-80.80s", places[i]);
    struct strvec cells = {0};
    struct statement select = {
        "WITH RECURSIVE wanted(n) AS "
        "(SELECT 0 UNION ALL SELECT n + 1 FROM wanted WHERE 80 * (n + 1) < length(?1)) "
        "SELECT n, text, imported, id IN (SELECT id FROM pins) FROM wanted CROSS JOIN briefs "
        "ON place = rtrim(CAST(substr(?1, 80 * n + 1, 80) AS TEXT)) ORDER BY n, created, "
        "briefs.rowid",
        .blob = &text, .cells = &cells};
    database_run(&store->database, &select, NULL);
    bool is_damaged[STORE_BATCH] = {0};
    for (size_t i = 0; i + COLUMN_COUNT <= cells.count; i += COLUMN_COUNT) {
        char *const *row = cells.items + i;
        size_t number = strtoul(row[0], NULL, 10);
        struct entry entry;
        if (entry_parse_brief(&entry, row[COLUMN_TEXT]) < 0) {
            is_damaged[number] = true;
            continue;
        }
        entry.imported = !text_equal(row[COLUMN_IMPORTED], "0");
        entry.pinned = text_equal(row[COLUMN_PINNED], "1");
        entry_list_take(&lists[number], &entry);
    }
    for (size_t i = 0; i < count; i++) {
        if (is_damaged[i] || !lists[i].count) {
            entry_list_release(&lists[i]);
            store_load(store, places[i], &lists[i]);
        }
    }
    strvec_release(&cells);
    buf_release(&text);
}

/* "axpy" also names "blas::axpy<float>". */
static bool names_kernel(const char *selector, const char *kernel)
{
    size_t bare = strcspn(kernel, "<");
    for (const char *at = kernel; at && at < kernel + bare; at = strstr(at, "::")) {
        at += strspn(at, ":");
        const char *rest = text_after(at, selector);
        if (rest && (!*rest || *rest == '<'))
            return true;
    }
    return false;
}

static bool selects(const char *selector, const char *kernel, const char *id, const char *key)
{
    return !selector || names_kernel(selector, kernel) ||
           (strlen(selector) >= SHORTEST_PREFIX &&
            (text_starts_with(id, selector) || text_starts_with(key, selector)));
}

bool store_selects(const char *selector, const struct entry *entry)
{
    return selects(selector, entry->kernel, entry->id, hash_hex(entry->key).text);
}

/* Appends the place and id of each selected row of a query for place, id and kernel. */
static int select_ids(struct store *store, const char *sql, const char *selector,
                      struct strvec *pairs, struct error *err)
{
    struct strvec cells = {0};
    int status = database_run(&store->database, &(struct statement){sql, .cells = &cells}, err);
    for (size_t i = 0; i + 3 <= cells.count; i += 3) {
        char *const *row = cells.items + i;
        if (selects(selector, row[2], row[1], path_base(row[0])))
            strvec_pushl(pairs, row[0], row[1], NULL);
    }
    strvec_release(&cells);
    return status;
}

int store_newest(struct store *store, const char *selector, struct strvec *pairs, struct error *err)
{
    return select_ids(store, "SELECT place, id, kernel FROM briefs ORDER BY created DESC", selector,
                      pairs, err);
}

int store_places(struct store *store, const char *selector, struct strvec *places,
                 struct error *err)
{
    struct strvec pairs = {0};
    int status = select_ids(store,
                            "SELECT place, id, kernel FROM briefs "
                            "ORDER BY min(kernel) OVER (PARTITION BY place), place",
                            selector, &pairs, err);
    for (size_t i = 0; i < pairs.count; i += 2)
        if (i == 0 || !text_equal(pairs.items[i], pairs.items[i - 2]))
            strvec_push(places, pairs.items[i]);
    strvec_release(&pairs);
    return status;
}

int store_set_pinned(struct store *store, const struct entry *entry, bool pinned, struct error *err)
{
    if (store->database.in_memory)
        return error_set(err, ERROR_SYSTEM, "a pin cannot be kept without the cache's database");
    struct entry_place place = entry_place_of(entry->key, entry->target);
    struct statement change = {pinned ? "INSERT OR IGNORE INTO pins VALUES (?1)"
                                      : "DELETE FROM pins WHERE id = ?1",
                               {entry->id}};
    int status = database_run(&store->database, &change, err);
    direct_announce_change(store->dir, place.text);
    return status;
}

static int audit_place(struct store *store, const char *place, struct store_audit *audit,
                       struct error *err)
{
    struct strvec cells = {0};
    int status = select_rows(store, place, &cells, err);
    for (size_t i = 0; status == 0 && i + COLUMN_COUNT <= cells.count; i += COLUMN_COUNT) {
        struct entry entry;
        int sound = read_row(store, place, cells.items + i, true, &entry);
        audit->damaged += sound == 0;
        audit->sound += sound > 0;
        audit->repaired += sound == 1;
        if (sound == 1)
            status = store_put(store, &entry, err);
        entry_release(&entry);
    }
    strvec_release(&cells);
    return status;
}

int store_audit(struct store *store, struct store_audit *audit, struct error *err)
{
    *audit = (struct store_audit){0};
    struct strvec places = {0};
    int status = 0;
    if (database_check(&store->database, err) < 0 ||
        index_files(store, &audit->repaired, err) < 0 ||
        store_places(store, NULL, &places, err) < 0)
        status = -1;
    for (size_t i = 0; status == 0 && i < places.count; i++) {
        store_show_progress("checking", i, places.count);
        status = audit_place(store, places.items[i], audit, err);
    }
    strvec_release(&places);
    return status;
}
