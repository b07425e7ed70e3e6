#include "cache/upkeep.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    ABANDONED_SECONDS = 3600
};

struct cache *upkeep_open(const struct settings *settings, struct error *err)
{
    struct cache *cache = cache_open_quietly(settings, err);
    if (!cache)
        return NULL;
    cache->patient = true;
    if (cache->key_fault.kind != ERROR_NONE)
        log_warning("%s", cache->key_fault.message);
    *err = cache->store_fault;
    if (err->kind == ERROR_NONE)
        return cache;
    struct store *store = &cache->store;
    if (!store->from_newer_gaia && dir_exists(store->dir) && access(store->dir, R_OK | X_OK) == 0) {
        log_warning("%s; going by the entries' own files", err->message);
        if (database_open_in_memory(&store->database, err) == 0)
            return cache;
    }
    cache_close(cache);
    return NULL;
}

int upkeep_pin(struct cache *cache, const struct entry_list *known, const struct entry *entry,
               struct error *err)
{
    for (size_t i = 0; i < known->count; i++) {
        const struct entry *other = &known->items[i];
        if ((other == entry || (other->pinned && text_equal(other->contract, entry->contract))) &&
            store_set_pinned(&cache->store, other, other == entry, err) < 0)
            return -1;
    }
    return 0;
}

int upkeep_audit(struct cache *cache, struct store_audit *audit, struct error *err)
{
    *audit = (struct store_audit){0};
    SCOPED(strvec) places = {0};
    int status = database_check(&cache->store.database, err);
    store_places(&cache->store, &places);
    for (size_t i = 0; status == 0 && i < places.count; i++) {
        SCOPED(entry_list) known = {0};
        store_show_progress("checking", i, places.count);
        status = store_mend(&cache->store, places.items[i], &known, audit, err);
        for (size_t j = 0; j < known.count; j++) {
            const struct entry *entry = &known.items[j];
            struct error why;
            if (cache_check_trust(cache, entry, &why) < 0) {
                log_warning("%.12s (%s) is not used: %s", entry->id, entry->kernel, why.message);
                audit->untrusted++;
            }
        }
    }
    return status;
}

/* `name` is the file's path inside the cache's folder. */
static bool sweep_file(const FTSENT *file, const char *name, double max_age)
{
    double age = difftime(time(NULL), file->fts_statp->st_mtime);
    bool is_note = text_starts_with(name, "direct/") || text_starts_with(name, "asked/") ||
                   text_starts_with(name, "watched/");
    int lock = text_starts_with(name, "locks/") ? lock_take(file->fts_path, false) : LOCK_FAILED;
    bool goes = lock >= 0 || (is_note && age >= max_age) ||
                (text_ends_with(name, ".tmp") && age > ABANDONED_SECONDS);
    goes = goes && unlink(file->fts_path) == 0;
    lock_drop(lock);
    return goes;
}

/* Only in Gaia's own folders, since the cache's may be one that holds other things too. */
static size_t sweep_files(const char *dir, double max_age)
{
    SCOPED(strvec) folders = {0};
    dir_match(dir, "{direct,asked,watched,locks,entries,imported,versions,remotes}", &folders);
    FTS *tree = folders.count ? fts_open(folders.items, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    size_t removed = 0;
    for (const FTSENT *file; tree && (file = fts_read(tree));)
        if (file->fts_info == FTS_F)
            removed += sweep_file(file, file->fts_path + strlen(dir) + 1, max_age);
    if (tree)
        fts_close(tree);
    return removed;
}

static bool is_wanted(const struct cache *cache, const struct entry *entry)
{
    bool wanted = entry->pinned || strvec_contains(&cache->lock_file.ids, entry->id);
    for (size_t i = 0; i < cache->remotes.count && !wanted; i++) {
        SCOPED_TEXT *note = path_join(cache->remotes.items[i].outbox, entry->id);
        wanted = file_exists(note);
    }
    return wanted;
}

static int remove_beaten(struct cache *cache, double max_age, size_t *count, struct error *err)
{
    SCOPED(walk) walk = {&cache->store, WALK_ALL};
    int status = walk_start(&walk, err);
    for (const struct entry *entry; status == 0 && (entry = walk_next(&walk));) {
        bool old = max_age == 0 || difftime(time(NULL), (time_t)entry->created) >= max_age;
        if (old && entry_list_state(&walk.known, entry) == ENTRY_BEATEN &&
            !is_wanted(cache, entry)) {
            status = store_remove(&cache->store, entry, err);
            ++*count;
        }
    }
    return status;
}

int upkeep_collect(struct cache *cache, double max_age, bool beaten_entries,
                   struct upkeep_removed *removed, struct error *err)
{
    /* Files first, since on a full disk the database needs room even to shrink. */
    *removed = (struct upkeep_removed){.files = sweep_files(cache->store.dir, max_age)};
    int status = beaten_entries ? remove_beaten(cache, max_age, &removed->entries, err) : 0;
    SCOPED_TEXT *oldest = xasprintf("%.0f", (double)time(NULL) - max_age);
    SCOPED(strvec) blobs = {0};
    const struct statement steps[] = {
        {"SELECT 1 FROM blobs WHERE used <= ?1", {oldest}, .cells = &blobs},
        {"DELETE FROM blobs WHERE used <= ?1", {oldest}},
        {"DELETE FROM misses WHERE created <= ?1", {oldest}},
        {"VACUUM"},
    };
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(steps); i++)
        status = database_run(&cache->store.database, &steps[i], err);
    removed->blobs = blobs.count;
    return status;
}
