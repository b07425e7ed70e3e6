#include "cache/team.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/transport.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PUSH_TIMEOUTS = 2, /* a push is some twenty requests */
    PATIENT_TIMEOUTS = 10,
    MAX_REFUSALS_SHOWN = 8,
    BUNDLE_LIMIT = 256 << 20,
};

/* A wait shorter than this part of the timeout is not held against a remote. */
#define TOLERATED_SHARE 0.15

static double timeout_of(const struct cache *cache, const struct remote *remote)
{
    return remote->timeout * (cache->patient ? PATIENT_TIMEOUTS : 1);
}

static bool may_try(struct cache *cache, struct remote *remote, struct team_result *result)
{
    if (!remote->failed && !cache->patient && !cache->last_chance && remote_is_down(remote)) {
        cache_warn(cache,
                   "skipping the remote %s for a few minutes, since it did not answer in time",
                   remote->name);
        remote->failed = true;
    }
    result->failed += remote->failed;
    return !remote->failed;
}

/*
 * Notes how a transfer ended. A slow failure puts a remote aside at once, and slow answers that
 * bring nothing add up to it.
 */
static void account(struct cache *cache, struct remote *remote, double started, bool useful,
                    const struct error *err, struct team_result *result)
{
    double spent = clock_now() - started;
    bool slow = spent > remote->timeout * TOLERATED_SHARE;
    remote->failed = err->kind != ERROR_NONE;
    result->failed += remote->failed;
    if (remote->failed)
        cache_warn(cache, "%s", err->message);
    if (cache->store.from_newer_gaia)
        return;
    if (slow && (remote->failed || (!useful && !cache->patient)))
        remote_add_lost_time(remote, remote->failed ? remote->timeout : spent);
    else if (!remote->failed && (cache->patient || cache->last_chance))
        remote_forgive(remote);
}

static int check_record(const struct cache *cache, struct entry *entry, const char *record,
                        const char *place, struct error *err)
{
    if (entry_parse(entry, record, err) < 0)
        return -1;
    struct entry_place own = entry_place(entry);
    if (place && !text_equal(place, own.text))
        return error_set(err, ERROR_INPUT, "it was moved: it belongs to another key, %s", own.text);
    return keyring_check(&cache->keyring, entry, err);
}

/* A copy here that lost its signer's trust is replaced by one that a trusted key has signed. */
static void keep(struct cache *cache, struct entry *entry, struct entry_list *known,
                 struct team_result *result)
{
    struct entry *present = entry_list_find(known, entry->id);
    if (present && cache_check_trust(cache, present, NULL) == 0) {
        result->present++;
        return;
    }
    struct error err;
    entry->imported = true;
    if (cache->checking_only || store_put(&cache->store, entry, &err) == 0) {
        result->added++;
    } else {
        cache_warn(cache, "cannot keep the team's entries here: %s", err.message);
        result->failed++;
    }
    if (present)
        text_replace(&present->signature, xstrdup(entry->signature));
    entry_list_take(known, entry);
}

/* Checks a record and stores it if it is new. With `known`, it must belong at `place`. */
static void accept_record(struct cache *cache, const char *record, const char *origin,
                          const char *place, struct entry_list *known, struct team_result *result)
{
    SCOPED(entry) entry;
    SCOPED(entry_list) here = {0};
    struct error err;
    if (check_record(cache, &entry, record, place, &err) == 0) {
        if (!known)
            store_load(&cache->store, entry_place(&entry).text, &here);
        keep(cache, &entry, known ? known : &here, result);
    } else if (known && entry_list_find(known, entry.id) &&
               !entry_list_find(known, entry.id)->imported) {
        result->present++; /* the user's own, whichever key signed it then */
    } else if (++result->refused <= MAX_REFUSALS_SHOWN) {
        cache_warn(cache, "refused an entry%s%.80s from %s: %s", entry.kernel ? " for " : "",
                   entry.kernel ? entry.kernel : "", origin, err.message);
    }
}

void team_fetch(struct cache *cache, struct remote *remote, struct entry_place place, bool thorough,
                struct entry_list *known, struct team_result *result)
{
    if (!may_try(cache, remote, result))
        return;
    struct transfer fetch = {TRANSFER_FETCH, place, .thorough = thorough};
    struct error err = {0};
    double started = clock_now(), timeout = timeout_of(cache, remote);
    size_t added = result->added;
    transport_run(remote, &fetch, timeout, &err);
    /* A flood of forgeries takes time to refuse, too. */
    for (size_t i = 0; i < fetch.results.count; i++) {
        if (result->refused > MAX_REFUSALS_SHOWN && clock_now() > started + timeout) {
            error_set(&err, ERROR_SYSTEM, "it holds too many bad entries");
            break;
        }
        accept_record(cache, fetch.results.items[i], remote->name, place.text, known, result);
    }
    error_prefix(&err, "cannot read the remote %s", remote->name);
    account(cache, remote, started, result->added > added, &err, result);
    strvec_release(&fetch.results);
}

void team_refresh(struct cache *cache, const struct strvec *places, struct team_result *result)
{
    for (size_t i = 0; i < places->count; i++) {
        store_show_progress("fetching for", i, places->count);
        if (!entry_place_is_valid(places->items[i]))
            continue;
        struct entry_place place;
        SCOPED(entry_list) known = {0};
        snprintf(place.text, sizeof(place.text), "%s", places->items[i]);
        store_load(&cache->store, place.text, &known);
        for (size_t j = 0; j < cache->remotes.count; j++)
            team_fetch(cache, &cache->remotes.items[j], place, cache->patient, &known, result);
        remote_note_asked(cache->store.dir, place.text);
    }
}

void team_pull(struct cache *cache, struct team_result *result)
{
    SCOPED(strvec) places = {0};
    for (size_t i = 0; i < cache->remotes.count; i++) {
        struct remote *remote = &cache->remotes.items[i];
        struct transfer list = {TRANSFER_LIST};
        struct error err = {0};
        double started = clock_now();
        transport_run(remote, &list, timeout_of(cache, remote), &err);
        error_prefix(&err, "cannot read the remote %s", remote->name);
        account(cache, remote, started, true, &err, result);
        strvec_extend(&places, &list.results);
        strvec_release(&list.results);
    }
    /* Local places too, in case a remote's catalog has lost them. */
    if (cache->remotes.count)
        store_places(&cache->store, &places);
    team_refresh(cache, &places, result);
}

int team_import(struct cache *cache, const struct strvec *paths, struct team_result *result,
                struct error *err)
{
    SCOPED(buf) text = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (file_read_text(text_equal(path, "-") ? "/dev/stdin" : path, BUNDLE_LIMIT, &text, err))
            return error_set(err, ERROR_INPUT, "%s", err->message);
        SCOPED(strvec) records = {0};
        entry_split(text.data, &records);
        for (size_t j = 0; j < records.count; j++) {
            store_show_progress("reading entries for", j, records.count);
            accept_record(cache, records.items[j], path, NULL, NULL, result);
        }
    }
    return 0;
}

bool team_has_writable_remote(const struct cache *cache)
{
    for (size_t i = 0; i < cache->remotes.count; i++)
        if (!cache->remotes.items[i].read_only)
            return true;
    return false;
}

bool team_sign(struct cache *cache, struct entry *entry, struct team_result *result)
{
    if (!entry->signature && !entry->imported && cache->keyring.can_sign)
        keyring_sign(&cache->keyring, entry);
    if (!entry->signature && ++result->refused <= MAX_REFUSALS_SHOWN)
        cache_warn(cache,
                   "%.12s (%s) is unsigned, so nobody would accept it; set GAIA_SIGNING_KEY to a "
                   "key from 'gaia cache keygen'",
                   entry->id, entry->kernel);
    return entry->signature != NULL;
}

void team_offer(struct cache *cache, struct entry *entry, struct team_result *result)
{
    bool was_signed = entry->signature != NULL;
    if (cache_check_trust(cache, entry, NULL) < 0 || !team_sign(cache, entry, result))
        return;
    if (!was_signed)
        store_put(&cache->store, entry, NULL);
    team_push(cache, entry, result);
}

/* The outbox has a note for each entry that waits, named by its id. It exists only while one does. */
static void send_from_outbox(struct cache *cache, struct remote *remote, const struct entry *entry,
                             struct team_result *result)
{
    if (!may_try(cache, remote, result))
        return;
    struct error err = {0};
    struct transfer push = {TRANSFER_PUSH, entry_place(entry), entry};
    double started = clock_now();
    transport_run(remote, &push, timeout_of(cache, remote) * PUSH_TIMEOUTS, &err);
    error_set(&err, err.kind,
              "cannot push to the remote %s: %s; a later build or 'gaia cache push' will",
              remote->name, err.message);
    account(cache, remote, started, true, &err, result);
    if (remote->failed)
        return;
    result->added += push.added;
    result->present += !push.added;
    SCOPED_TEXT *note = path_join(remote->outbox, entry->id);
    unlink(note);
    rmdir(remote->outbox);
}

/* Another process may remove the empty folder between the two steps. */
static void add_to_outbox(const struct remote *remote, const struct entry *entry)
{
    const int attempts = 3;
    struct entry_place place = entry_place(entry);
    SCOPED_TEXT *note = path_join(remote->outbox, entry->id);
    for (int i = 0; i < attempts; i++)
        if (dir_make(remote->outbox, NULL) == 0 &&
            file_write(note, place.text, strlen(place.text), NULL) == 0)
            break;
}

void team_queue(const struct cache *cache, const struct entry *entry)
{
    for (size_t i = 0; i < cache->remotes.count; i++)
        if (!cache->remotes.items[i].read_only && !cache->store.from_newer_gaia)
            add_to_outbox(&cache->remotes.items[i], entry);
}

void team_push(struct cache *cache, const struct entry *entry, struct team_result *result)
{
    struct remote *remotes = cache->remotes.items;
    team_queue(cache, entry);
    for (size_t i = 0; i < cache->remotes.count; i++)
        if (!remotes[i].read_only)
            send_from_outbox(cache, &remotes[i], entry, result);
}

static void flush_note(struct cache *cache, struct remote *remote, const char *id,
                       struct team_result *result)
{
    SCOPED_TEXT *note = path_join(remote->outbox, id);
    SCOPED(buf) place = {0};
    SCOPED(entry_list) known = {0};
    if (file_read(note, sizeof(struct entry_place), &place, NULL) == 0 &&
        entry_place_is_valid(buf_str(&place)))
        store_load(&cache->store, place.data, &known);
    const struct entry *entry = entry_list_find(&known, id);
    if (entry && entry->signature)
        send_from_outbox(cache, remote, entry, result);
    else if (!strchr(id, '.')) /* not another process's half-written note */
        unlink(note);
}

void team_flush(struct cache *cache, struct team_result *result)
{
    for (size_t i = 0; i < cache->remotes.count && !cache->store.from_newer_gaia; i++) {
        struct remote *remote = &cache->remotes.items[i];
        SCOPED(strvec) ids = {0};
        if (!remote->read_only)
            dir_list(remote->outbox, &ids, NULL);
        for (size_t j = 0; j < ids.count && !remote->failed; j++)
            flush_note(cache, remote, ids.items[j], result);
        rmdir(remote->outbox);
    }
}
