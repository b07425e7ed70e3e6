#include "cache/store.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MANY = 1000
};

enum {
    COLUMN_ID,
    COLUMN_TEXT,
    COLUMN_IMPORTED,
    COLUMN_PINNED,
    COLUMN_COUNT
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

static char *file_of(const struct store *store, const struct entry *entry, bool imported)
{
    return xasprintf("%s/%s/%s/%s" ENTRY_EXTENSION, store->dir, folders[imported],
                     entry_place(entry).text, entry->id);
}

static bool read_file(const char *path, struct entry *entry)
{
    SCOPED(buf) text = {0};
    return file_read(path, ENTRY_MAX_BYTES, &text, NULL) == 0 &&
           entry_parse(entry, buf_str(&text), NULL) == 0;
}

static int write_row(struct store *store, const struct entry *entry, struct error *err)
{
    SCOPED(buf) text = {0};
    entry_format(entry, &text);
    char created[24];
    snprintf(created, sizeof(created), "%" PRId64, entry->created);
    struct entry_place place = entry_place(entry);
    struct statement insert = {
        "INSERT OR REPLACE INTO entries (id, place, kernel, created, text, imported) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        {entry->id, place.text, entry->kernel, created, text.data, entry->imported ? "1" : "0"}};
    return database_run(&store->database, &insert, err);
}

/* Adds what has a file but no sound row, as after a kill or a full disk, and gives it a row. */
static void adopt_files(struct store *store, const char *place, bool imported,
                        struct entry_list *list, struct store_audit *audit)
{
    SCOPED_TEXT *dir = xasprintf("%s/%s/%s", store->dir, folders[imported], place);
    SCOPED(strvec) paths = {0};
    dir_match(dir, "*" ENTRY_EXTENSION, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct entry entry;
        snprintf(entry.id, sizeof(entry.id), "%s", path_base(paths.items[i]));
        if (entry_list_find(list, entry.id) || !read_file(paths.items[i], &entry))
            continue;
        entry.imported = imported;
        audit->repaired += write_row(store, &entry, NULL) == 0;
        entry_list_take(list, &entry);
    }
}

static void load(struct store *store, const char *place, struct entry_list *list,
                 struct store_audit *audit)
{
    SCOPED(strvec) cells = {0};
    struct error err = {0};
    struct statement select = {"SELECT id, text, imported, id IN (SELECT id FROM pins) "
                               "FROM entries WHERE place = ?1 ORDER BY created, rowid",
                               {place},
                               .cells = &cells};
    database_run(&store->database, &select, NULL);
    for (size_t i = 0; i < cells.count; i += COLUMN_COUNT) {
        struct entry entry;
        if (entry_parse(&entry, cells.items[i + COLUMN_TEXT], &err) < 0)
            continue;
        entry.imported = !text_equal(cells.items[i + COLUMN_IMPORTED], "0");
        entry_list_take(list, &entry);
    }
    for (size_t imported = 0; imported < ARRAY_SIZE(folders); imported++)
        adopt_files(store, place, imported, list, audit);
    for (size_t i = 0; i < cells.count; i += COLUMN_COUNT) {
        struct entry *entry = entry_list_find(list, cells.items[i + COLUMN_ID]);
        if (entry)
            entry->pinned = text_equal(cells.items[i + COLUMN_PINNED], "1");
        else
            log_warning("the cache entry %.12s is not used: %s", cells.items[i + COLUMN_ID],
                        err.message);
        audit->damaged += !entry;
    }
}

void store_load(struct store *store, const char *place, struct entry_list *list)
{
    if (!store->from_newer_gaia)
        load(store, place, list, &(struct store_audit){0});
}

int store_mend(struct store *store, const char *place, struct entry_list *list,
               struct store_audit *audit, struct error *err)
{
    load(store, place, list, audit);
    audit->sound += list->count;
    for (size_t i = 0; i < list->count; i++) {
        SCOPED_TEXT *path = file_of(store, &list->items[i], list->items[i].imported);
        SCOPED(entry) copy = {0};
        bool is_sound = read_file(path, &copy);
        audit->repaired += !is_sound;
        if (!is_sound && store_put(store, &list->items[i], err) < 0)
            return -1;
    }
    return 0;
}

void store_places(struct store *store, struct strvec *places)
{
    SCOPED(strvec) all = {0}, paths = {0};
    database_run(&store->database, &(struct statement){"SELECT place FROM briefs", .cells = &all},
                 NULL);
    dir_match(store->dir, "{entries,imported}/*/*", &paths);
    for (size_t i = 0; i < paths.count; i++)
        strvec_push(&all, strchr(paths.items[i] + strlen(store->dir) + 1, '/') + 1);
    strvec_extend(&all, places);
    strvec_release(places);
    strvec_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (entry_place_is_valid(all.items[i]) && !text_equal(all.items[i], all.items[i + 1]))
            strvec_push(places, all.items[i]);
}

static void refill(void *store)
{
    SCOPED(strvec) places = {0};
    store_places(store, &places);
    for (size_t i = 0; i < places.count; i++) {
        SCOPED(entry_list) list = {0};
        store_show_progress("reading the files of", i, places.count);
        store_load(store, places.items[i], &list);
    }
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

/*
 * Each change is announced twice: beforehand, in case this process does not outlive it, and
 * afterwards, for a build that looked meanwhile.
 */
static void announce(const struct store *store, const struct entry *entry)
{
    direct_announce_change(store->dir, entry_place(entry).text);
}

int store_put(struct store *store, const struct entry *entry, struct error *err)
{
    if (store->from_newer_gaia)
        return error_set(err, ERROR_UNSUPPORTED, "the cache is from a newer Gaia");
    SCOPED(buf) text = {0};
    SCOPED_TEXT *path = file_of(store, entry, entry->imported);
    entry_format(entry, &text);
    announce(store, entry);
    int status = text.len > ENTRY_MAX_BYTES
                     ? error_set(err, ERROR_INPUT, "the entry is over %d bytes", ENTRY_MAX_BYTES)
                     : file_write_durably(path, text.data, text.len, 0666, err);
    if (status == 0 && store->database.handle)
        status = write_row(store, entry, err);
    announce(store, entry);
    return status;
}

int store_remove(struct store *store, const struct entry *entry, struct error *err)
{
    int status = 0;
    announce(store, entry);
    for (size_t imported = 0; status == 0 && imported < ARRAY_SIZE(folders); imported++) {
        SCOPED_TEXT *path = file_of(store, entry, imported);
        status = file_remove(path, err);
        text_replace(&path, path_dir(path));
        rmdir(path);
    }
    static const char *const deletions[] = {"DELETE FROM entries WHERE id = ?1",
                                            "DELETE FROM pins WHERE id = ?1",
                                            "DELETE FROM verdicts WHERE id = ?1"};
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(deletions); i++)
        status =
            database_run(&store->database, &(struct statement){deletions[i], {entry->id}}, err);
    announce(store, entry);
    return status;
}

int store_set_pinned(struct store *store, const struct entry *entry, bool pinned, struct error *err)
{
    if (store->database.in_memory)
        return error_set(err, ERROR_SYSTEM, "a pin cannot be kept without the cache's database");
    struct statement change = {pinned ? "INSERT OR IGNORE INTO pins VALUES (?1)"
                                      : "DELETE FROM pins WHERE id = ?1",
                               {entry->id}};
    announce(store, entry);
    int status = database_run(&store->database, &change, err);
    announce(store, entry);
    return status;
}
