/* Opening the cache, and all that changes it. Lookups are in find.c. */
#include "cache/cache.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"
#include "cache/tally.h"
#include "cache/team.h"
#include "kernel/kernel.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LOCK_POLL_SECONDS 0.1

enum {
    MAX_REFERENCE_BYTES = 256 << 10,
    MAX_REPORT_BYTES = 2 << 20
};

struct cache *cache_open_quietly(const struct settings *settings, struct error *err)
{
    struct cache *cache = xcalloc(1, sizeof(*cache));
    cache->settings = settings;
    const char *lock_file = settings_text(settings, SETTING_LOCK_FILE);
    if (remote_list_parse(&cache->remotes, settings, err) < 0 ||
        (lock_file && lock_file_read(&cache->lock_file, lock_file, err) < 0)) {
        cache_close(cache);
        return NULL;
    }
    if (store_open(&cache->store, settings_cache_dir(settings), &cache->store_fault) == 0)
        cache->store_fault.kind = ERROR_NONE;
    keyring_load(&cache->keyring, settings, &cache->key_fault);
    return cache;
}

struct cache *cache_open(const struct settings *settings, struct error *err)
{
    struct cache *cache = cache_open_quietly(settings, err);
    if (!cache)
        return NULL;
    const struct error *fault = &cache->store_fault;
    if (cache->store.from_newer_gaia)
        cache_warn(cache, "%s", fault->message);
    else if (fault->kind != ERROR_NONE)
        cache_warn(
            cache,
            dir_exists(cache->store.dir)
                ? "cannot open the cache's database (%s), so only its entry files are used; %s"
                : "cannot open the cache: %s; %s",
            fault->message, "GAIA_CACHE_DIR can name another folder");
    if (cache->key_fault.kind != ERROR_NONE)
        cache_warn(cache, "%s", cache->key_fault.message);
    return cache;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    store_close(&cache->store);
    keyring_release(&cache->keyring);
    remote_list_release(&cache->remotes);
    lock_file_release(&cache->lock_file);
    strvec_release(&cache->warnings);
    strvec_release(&cache->seen);
    strvec_release(&cache->verdicts);
    free(cache);
}

void cache_warn(struct cache *cache, const char *fmt, ...)
{
    SCOPED(buf) text = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    if (strvec_push_unique(&cache->warnings, buf_str(&text)))
        log_warning("%s", text.data);
}

void cache_note_seen(struct cache *cache, const char *place)
{
    size_t i = 0;
    while (i < cache->seen.count && !text_equal(cache->seen.items[i], place))
        i += 2;
    if (i == cache->seen.count)
        strvec_pushl(&cache->seen, place, "", NULL);
    text_replace(&cache->seen.items[i + 1], xstrdup(direct_version(cache->store.dir, place).text));
}

bool cache_lookups_hold(const struct cache *cache)
{
    char *const *seen = cache->seen.items;
    for (size_t i = 0; i < cache->seen.count; i += 2)
        if (!text_equal(direct_version(cache->store.dir, seen[i]).text, seen[i + 1]))
            return false;
    return !cache->store.from_newer_gaia;
}

const char *cache_author(void)
{
    const char *name = getenv("USER");
    const struct passwd *account = name && *name ? NULL : getpwuid(getuid());
    return account ? account->pw_name : name ? name : "unknown";
}

static void set_text(char **slot, const char *text)
{
    text_replace(slot, xstrdup(text));
}

static void set_origin(struct entry *entry)
{
    set_text(&entry->author, cache_author());
    entry->created = time(NULL);
    entry->imported = entry->pinned = false;
    set_text(&entry->signature, NULL);
}

void cache_describe_query(const struct cache_query *query, struct entry *entry)
{
    const struct kernel *kernel = query->kernel;
    struct hash_hex key = hash_hex(kernel->key);
    const char *text = kernel->key_text ? kernel->key_text : key.text;
    char digest[65];
    entry_digest(text, strlen(text), digest);
    SCOPED(buf) contract = {0};
    if (query->contract)
        contract_format(query->contract, &contract);
    bool fits = kernel->source && strlen(kernel->source) <= MAX_REFERENCE_BYTES;

    entry->key = kernel->key;
    set_text(&entry->target, query->target);
    set_text(&entry->kernel, kernel->name);
    set_text(&entry->inputs, digest);
    set_text(&entry->contract, contract.data);
    set_text(&entry->stamp, query->stamp);
    set_text(&entry->reference, fits ? kernel->source : NULL);
    set_origin(entry);
}

/* The team gets the entry even where this machine cannot keep it. */
static int commit(struct cache *cache, struct entry *entry, struct error *err)
{
    entry_seal(entry);
    if (cache->keyring.can_sign) {
        keyring_sign(&cache->keyring, entry);
        team_queue(cache, entry); /* first, or a kill could leave it stored and never shared */
    }
    bool was_current = cache_lookups_hold(cache);
    int status = store_put(&cache->store, entry, err);
    if (was_current)
        cache_note_seen(cache, entry_place(entry).text);
    if (entry->signature)
        team_push(cache, entry, &(struct team_result){0});
    else if (team_has_writable_remote(cache))
        cache_warn(cache,
                   "the new entry for %s is not shared, because there is no GAIA_SIGNING_KEY "
                   "to sign it; see 'gaia cache keygen'",
                   entry->kernel);
    return status;
}

/* Times are in seconds, and of two equal results the later must win. */
static void date_after_others(struct cache *cache, struct entry *entry)
{
    const int64_t tolerated_skew = 60;
    SCOPED(entry_list) others = {0};
    store_load(&cache->store, entry_place(entry).text, &others);
    for (size_t i = 0; i < others.count; i++) {
        int64_t created = others.items[i].created;
        if (created >= entry->created && created < time(NULL) + tolerated_skew)
            entry->created = created + 1;
    }
}

void cache_store(struct cache *cache, const struct cache_query *query, struct entry *entry)
{
    cache_describe_query(query, entry);
    date_after_others(cache, entry);
    if (entry->report && strlen(entry->report) > MAX_REPORT_BYTES)
        set_text(&entry->report, NULL);
    struct error err;
    if (commit(cache, entry, &err) < 0)
        cache_warn(cache, "the result for %s is used, but cannot be kept in the cache: %s",
                   entry->kernel, err.message);
}

int cache_store_successor(struct cache *cache, const struct entry *changed, struct error *err)
{
    if (cache_check_trust(cache, changed, err) < 0)
        return -1;
    SCOPED(entry) entry = {0};
    entry_copy(&entry, changed);
    set_origin(&entry);
    date_after_others(cache, &entry);
    return commit(cache, &entry, err);
}

int cache_retire(struct cache *cache, const struct entry *entry, const char *reason,
                 struct error *err)
{
    SCOPED(entry) retirement = {ENTRY_RETIREMENT, .key = entry->key};
    retirement.target = xstrdup(entry->target);
    retirement.kernel = xstrdup(entry->kernel);
    retirement.inputs = xstrdup(entry->inputs);
    retirement.retires = xstrdup(entry->id);
    retirement.reason = xstrdup(reason);
    set_origin(&retirement);
    return commit(cache, &retirement, err);
}

void cache_judge(struct cache *cache, const struct cache_query *query, const struct entry *entry,
                 bool passed)
{
    struct statement insert = {"INSERT OR REPLACE INTO verdicts VALUES (?1, ?2, ?3)",
                               {entry->id, query->stamp ? query->stamp : "", passed ? "1" : "0"}};
    struct error err;
    if (database_run(&cache->store.database, &insert, &err) < 0)
        cache_warn(cache, "cannot note the new verdict on %s: %s", entry->kernel, err.message);
    strvec_pushf(&cache->verdicts, "%d %s %s", passed, entry->id, insert.args[1]);
}

int cache_verdict(struct cache *cache, const struct entry *entry, const char *stamp)
{
    int verdict = !stamp || text_equal(entry->stamp, stamp) ? 1 : -1;
    SCOPED(strvec) cells = {0};
    struct statement select = {"SELECT passed FROM verdicts WHERE id = ?1 AND stamp = ?2",
                               {entry->id, stamp ? stamp : ""},
                               .cells = &cells};
    if (database_run(&cache->store.database, &select, NULL) == 0 && cells.count)
        verdict = text_equal(cells.items[0], "1");
    for (int passed = 1; passed >= 0; passed--) {
        SCOPED_TEXT *line = xasprintf("%d %s %s", passed, entry->id, select.args[1]);
        verdict = strvec_contains(&cache->verdicts, line) ? passed : verdict;
    }
    return verdict;
}

static void count(const struct cache *cache, const struct tally *tally)
{
    if (!cache->store.from_newer_gaia)
        tally_add(cache->store.dir, tally);
}

void cache_count_hit(struct cache *cache, const struct cache_match *match)
{
    const struct entry *entry = &match->entry;
    count(cache, &(struct tally){entry->kernel,
                                 entry->target,
                                 {[CACHE_HITS] = 1, [CACHE_REMOTE_HITS] = match->remote},
                                 entry->seconds,
                                 entry->dollars});
}

void cache_count(struct cache *cache, const struct cache_query *query, enum cache_counter counter)
{
    struct tally tally = {query->kernel->name, query->target};
    tally.counts[counter] = 1;
    count(cache, &tally);
}

/* It polls, so that a deferred signal ends the wait. */
int cache_lock(struct cache *cache, const struct cache_query *query)
{
    if (cache->store.from_newer_gaia)
        return -1;
    SCOPED_TEXT *path = xasprintf("%s/locks/%s", cache->store.dir,
                                  entry_place_of(query->kernel->key, query->target).text);
    dir_make_for(path, NULL);
    int handle = lock_take(path, false);
    if (handle == LOCK_BUSY)
        log_note("%s: waiting for another process that is tuning it for %s", query->kernel->name,
                 query->target);
    while (handle == LOCK_BUSY && !cleanup_interrupted()) {
        clock_sleep(LOCK_POLL_SECONDS);
        handle = lock_take(path, false);
    }
    return handle < 0 ? -1 : handle;
}

void cache_unlock(int handle)
{
    if (handle < 0)
        return;
    SCOPED_TEXT *link = xasprintf("/proc/self/fd/%d", handle), *path = realpath(link, NULL);
    if (path)
        unlink(path);
    lock_drop(handle);
}

/* Runs a statement about one blob, which it names as ?1 and ?2. */
static int run_on_blob(struct cache *cache, enum cache_shelf shelf, struct hash name,
                       struct statement statement)
{
    struct hash_hex hex = hash_hex(name);
    statement.args[0] = (char[]){(char)('0' + shelf), '\0'};
    statement.args[1] = hex.text;
    struct error err;
    int status = database_run(&cache->store.database, &statement, &err);
    if (status < 0)
        log_debug("cannot use the cache: %s", err.message);
    return status;
}

bool cache_blob_get(struct cache *cache, enum cache_shelf shelf, struct hash name, struct buf *out)
{
    SCOPED(buf) data = {0};
    struct statement select = {"SELECT data FROM blobs WHERE shelf = ?1 AND name = ?2",
                               .bytes = &data};
    struct statement touch = {"UPDATE blobs SET used = strftime('%s') WHERE shelf = ?1 AND "
                              "name = ?2 AND used < strftime('%s') - 86400"};
    bool found = run_on_blob(cache, shelf, name, select) == 0 && data.data;
    if (found) {
        buf_add(out, data.data, data.len);
        run_on_blob(cache, shelf, name, touch);
    }
    return found;
}

void cache_blob_put(struct cache *cache, enum cache_shelf shelf, struct hash name, const void *data,
                    size_t size)
{
    struct statement insert = {"INSERT OR REPLACE INTO blobs VALUES (?1, ?2, strftime('%s'), ?3)",
                               .blob = &(struct buf){(char *)data, size}};
    run_on_blob(cache, shelf, name, insert);
}

void cache_blob_remove(struct cache *cache, enum cache_shelf shelf, struct hash name)
{
    struct statement removal = {"DELETE FROM blobs WHERE shelf = ?1 AND name = ?2"};
    run_on_blob(cache, shelf, name, removal);
}
