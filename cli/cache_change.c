/* `gaia cache rm`, `pin`, `unpin`, `retire`, `lock` and `gc`. */
#include "cli/cache_verb.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/gc.h"
#include "cache/team.h"

#include <stdlib.h>

static void report(const char *deed, const struct entry *entry)
{
    verb_print("%s %.12s (%s, %s)\n", deed, entry->id, entry->kernel, entry->target);
}

static int remove_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                        void *context)
{
    (void)known;
    (void)context;
    if (store_remove(&verb->cache->store, entry, &verb->err) < 0)
        return -1;
    report(entry->kind == ENTRY_RETIREMENT ? "removed the retirement" : "removed", entry);
    if (entry->signature && verb->cache->remotes.count)
        cache_warn(verb->cache, "the remotes keep their copies; 'gaia cache retire' withdraws one");
    return 0;
}

static int run_rm(int argc, char **argv)
{
    bool all = false;
    const struct option options[] = {{"all", NULL, "remove every entry", .flag = &all}, {0}};
    struct verb verb;
    verb_parse(&verb, &verb_rm, argc, argv, options, 0, SIZE_MAX);
    if (all == (verb.operands.count > 0))
        return verb_end(&verb,
                        error_set(&verb.err, ERROR_INPUT, "name entries to remove, or give --all"));
    return verb_end(&verb, verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 0, remove_entry, NULL));
}

const struct command verb_rm = {
    "cache rm",
    "remove entries from this machine",
    "ENTRY...\n--all",
    "gaia cache rm matmul\ngaia cache rm 3f9a61c2",
    run_rm,
};

/* An id means that entry. A kernel's name or key means those that builds now take. */
static bool is_meant(const struct verb *verb, const struct entry_list *known,
                     const struct entry *entry)
{
    enum entry_state state = entry_list_state(known, entry);
    for (size_t i = 0; state == ENTRY_BEATEN && i < verb->operands.count; i++)
        if (text_starts_with(entry->id, verb->operands.items[i]))
            return true;
    return state == ENTRY_CURRENT;
}

static int none_meant(struct verb *verb)
{
    return error_set(&verb->err, ERROR_INPUT, "every such entry is retired; see 'gaia cache list'");
}

static int pin_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                     void *count)
{
    if (!is_meant(verb, known, entry))
        return 0;
    for (size_t i = 0; i < known->count; i++) {
        const struct entry *other = &known->items[i];
        if ((other == entry || (other->pinned && text_equal(other->contract, entry->contract))) &&
            store_set_pinned(&verb->cache->store, other, other == entry, &verb->err) < 0)
            return -1;
    }
    report("pinned", entry);
    ++*(size_t *)count;
    return 0;
}

static int run_pin(int argc, char **argv)
{
    struct verb verb;
    size_t count = 0;
    verb_parse(&verb, &verb_pin, argc, argv, NULL, 1, SIZE_MAX);
    int status = verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 0, pin_entry, &count);
    return verb_end(&verb, status == 0 && !count ? none_meant(&verb) : status);
}

const struct command verb_pin = {
    "cache pin", "make this machine prefer an entry, even to a faster one",
    "ENTRY...",  "gaia cache pin 3f9a61c2",
    run_pin,
};

static int unpin_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                       void *context)
{
    (void)known;
    (void)context;
    if (!entry->pinned)
        return 0;
    if (store_set_pinned(&verb->cache->store, entry, false, &verb->err) < 0)
        return -1;
    report("unpinned", entry);
    return 0;
}

static int run_unpin(int argc, char **argv)
{
    struct verb verb;
    verb_parse(&verb, &verb_unpin, argc, argv, NULL, 1, SIZE_MAX);
    return verb_end(&verb, verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 0, unpin_entry, NULL));
}

const struct command verb_unpin = {
    "cache unpin", "undo a pin", "ENTRY...", "gaia cache unpin matmul", run_unpin,
};

static int collect_meant(struct verb *verb, const struct entry_list *known, struct entry *entry,
                         void *list)
{
    if (!is_meant(verb, known, entry))
        return 0;
    struct buf text = {0};
    struct entry copy;
    entry_format(entry, &text);
    int status = entry_parse(&copy, text.data, &verb->err);
    if (status == 0)
        entry_list_take(list, &copy);
    buf_release(&text);
    return status;
}

/* A retirement cannot be undone, so a name must mean a single entry. */
static int retire(struct verb *verb, const struct entry_list *meant, const char *reason)
{
    struct cache *cache = verb->cache;
    if (!meant->count)
        return none_meant(verb);
    if (meant->count > 1)
        return error_set(&verb->err, ERROR_INPUT,
                         "'%s' means %zu entries; give the id of one, from 'gaia cache list'",
                         verb->operands.items[0], meant->count);
    if (team_has_writable_remote(cache) && !cache->keyring.can_sign)
        return error_set(
            &verb->err, ERROR_INPUT,
            "a retirement reaches the team only if it is signed; set GAIA_SIGNING_KEY");
    if (cache_retire(cache, &meant->items[0], reason, &verb->err) < 0)
        return -1;
    report("retired", &meant->items[0]);
    for (size_t i = 0; i < cache->remotes.count; i++)
        if (cache->remotes.items[i].failed)
            return STATUS_COULD_NOT_EVALUATE;
    return 0;
}

static int run_retire(int argc, char **argv)
{
    const char *reason = NULL;
    const struct option options[] = {{"reason", "TEXT", "why, for the team", .value = &reason},
                                     {0}};
    struct verb verb;
    struct entry_list meant = {0};
    verb_parse(&verb, &verb_retire, argc, argv, options, 1, 1);
    int status = verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 0, collect_meant, &meant);
    if (status == 0)
        status = retire(&verb, &meant, reason);
    entry_list_release(&meant);
    return verb_end(&verb, status);
}

const struct command verb_retire = {
    "cache retire",
    "withdraw an entry for good, here and for the team",
    "[--reason TEXT] ENTRY",
    "gaia cache retire 3f9a61c2 --reason 'slower on the MI250X'",
    run_retire,
};

struct locking {
    struct buf text;
    json_t *ids; /* a set, since two operands may mean one entry */
};

static int write_lock_file(struct verb *verb, const struct locking *locking)
{
    size_t count = json_object_size(locking->ids);
    const char *path = verb->operands.items[0];
    int status = count
                     ? verb_write(verb, path, &locking->text)
                     : error_set(&verb->err, ERROR_INPUT, "there is no entry to lock; build first");
    if (status == 0)
        log_note("locked %zu %s; set GAIA_LOCK_FILE to '%s' to build with them", count,
                 count == 1 ? "entry" : "entries", path);
    return status;
}

static int lock_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                      void *context)
{
    struct locking *locking = context;
    if (is_meant(verb, known, entry) && cache_check_trust(verb->cache, entry, NULL) == 0 &&
        !json_object_get(locking->ids, entry->id)) {
        json_put_bool(locking->ids, entry->id, true);
        lock_file_add(&locking->text, entry);
    }
    return 0;
}

static int run_lock(int argc, char **argv)
{
    struct verb verb;
    verb_parse(&verb, &verb_lock, argc, argv, NULL, 1, SIZE_MAX);
    struct locking locking = {.ids = json_object()};
    int status = verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 1, lock_entry, &locking);
    if (status == 0)
        status = write_lock_file(&verb, &locking);
    buf_release(&locking.text);
    json_decref(locking.ids);
    return verb_end(&verb, status);
}

const struct command verb_lock = {
    "cache lock",
    "write a lock file of the entries that builds now take",
    "FILE [ENTRY...]",
    "gaia cache lock gaia.lock\nGAIA_LOCK_FILE=$PWD/gaia.lock GAIA_MODE=require make",
    run_lock,
};

static int run_gc(int argc, char **argv)
{
    const double seconds_a_day = 86400;
    const char *days = "30";
    bool beaten = false;
    const struct option options[] = {
        {"days", "N", "keep what was used in the last N days; by default 30", .value = &days},
        {"beaten", NULL, "also remove old entries that a better one has replaced", .flag = &beaten},
        {0},
    };
    struct verb verb;
    struct gc_result result;
    double age;
    verb_parse(&verb, &verb_gc, argc, argv, options, 0, 0);
    if (!text_to_double(days, &age) || !(age >= 0))
        return verb_end(&verb,
                        error_set(&verb.err, ERROR_INPUT, "--days needs a number, not '%s'", days));
    if (verb_open(&verb) < 0 ||
        gc_run(verb.cache, age * seconds_a_day, beaten, &result, &verb.err) < 0)
        return verb_end(&verb, -1);
    verb_print(
        "removed: %zu index and temporary files, %zu checkpoints and recordings, %zu entries\n",
        result.files, result.blobs, result.entries);
    return verb_end(&verb, 0);
}

const struct command verb_gc = {
    "cache gc",
    "free space, keeping every entry that a build could take",
    "[--days N] [--beaten]",
    "gaia cache gc\ngaia cache gc --days 90 --beaten",
    run_gc,
};
