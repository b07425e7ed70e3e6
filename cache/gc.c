#include "cache/gc.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    ABANDONED_SECONDS = 3600
};

/* What may go in each of the cache's folders, beside abandoned temporary files. */
enum sweep {
    SWEEP_NOTHING,
    SWEEP_OLD,
    SWEEP_UNLOCKED,
};

static const struct {
    const char *name;
    enum sweep sweep;
} folders[] = {
    {"direct", SWEEP_OLD},       {"asked", SWEEP_OLD},       {"watched", SWEEP_OLD},
    {"locks", SWEEP_UNLOCKED},   {"entries", SWEEP_NOTHING}, {"imported", SWEEP_NOTHING},
    {"versions", SWEEP_NOTHING}, {"remotes", SWEEP_NOTHING},
};

static bool sweep_file(const char *path, double age, enum sweep sweep, double max_age)
{
    int lock = sweep == SWEEP_UNLOCKED ? lock_take(path, false) : LOCK_FAILED;
    bool goes = lock >= 0 || (sweep == SWEEP_OLD && age >= max_age) ||
                (text_ends_with(path, ".tmp") && age > ABANDONED_SECONDS);
    goes = goes && unlink(path) == 0;
    lock_drop(lock);
    return goes;
}

static size_t sweep_tree(const char *path, enum sweep sweep, double max_age)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return 0;
    if (!S_ISDIR(info.st_mode))
        return sweep_file(path, difftime(time(NULL), info.st_mtime), sweep, max_age);
    struct strvec names = {0};
    size_t removed = 0;
    dir_list(path, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char *child = path_join(path, names.items[i]);
        removed += sweep_tree(child, sweep, max_age);
        free(child);
    }
    strvec_release(&names);
    return removed;
}

static bool is_wanted(const struct cache *cache, const struct entry *entry)
{
    bool wanted = entry->pinned || strvec_contains(&cache->lock_file.ids, entry->id);
    for (size_t i = 0; i < cache->remotes.count && !wanted; i++) {
        char *note = path_join(cache->remotes.items[i].outbox, entry->id);
        wanted = file_exists(note);
        free(note);
    }
    return wanted;
}

static int remove_beaten(struct cache *cache, const char *place, double max_age,
                         struct gc_result *result, struct error *err)
{
    struct entry_list known = {0};
    store_load(&cache->store, place, &known);
    int status = 0;
    for (size_t i = 0; status == 0 && i < known.count; i++) {
        const struct entry *entry = &known.items[i];
        bool old = max_age == 0 || difftime(time(NULL), (time_t)entry->created) >= max_age;
        if (old && entry_list_state(&known, entry) == ENTRY_BEATEN && !is_wanted(cache, entry)) {
            status = store_remove(&cache->store, entry, err);
            result->entries++;
        }
    }
    entry_list_release(&known);
    return status;
}

static int remove_old_rows(struct database *database, double max_age, struct gc_result *result,
                           struct error *err)
{
    char *oldest = xasprintf("%.0f", (double)time(NULL) - max_age);
    struct strvec removed = {0};
    const struct statement steps[] = {
        {"SELECT 1 FROM blobs WHERE used <= ?1", {oldest}, .cells = &removed},
        {"DELETE FROM blobs WHERE used <= ?1", {oldest}},
        {"DELETE FROM misses WHERE created <= ?1", {oldest}},
        {"VACUUM"},
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(steps); i++)
        status = database_run(database, &steps[i], err);
    result->blobs = removed.count;
    strvec_release(&removed);
    free(oldest);
    return status;
}

int gc_run(struct cache *cache, double max_age, bool beaten_entries, struct gc_result *result,
           struct error *err)
{
    *result = (struct gc_result){0};
    /* Files first, since on a full disk the database needs room even to shrink. */
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        char *path = path_join(cache->store.dir, folders[i].name);
        result->files += sweep_tree(path, folders[i].sweep, max_age);
        free(path);
    }
    struct strvec places = {0};
    int status = beaten_entries ? store_places(&cache->store, NULL, &places, err) : 0;
    for (size_t i = 0; status == 0 && i < places.count; i++)
        status = remove_beaten(cache, places.items[i], max_age, result, err);
    strvec_release(&places);
    return status < 0 ? -1 : remove_old_rows(&cache->store.database, max_age, result, err);
}
