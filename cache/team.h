/* Entries passing between this machine and the team. Nothing comes in unless a trusted key signed it. */
#ifndef GAIA_CACHE_TEAM_H
#define GAIA_CACHE_TEAM_H

#include "cache/state.h"

/* What a transfer did. Each refusal and failure has been reported with a warning. */
struct team_result {
    size_t added, present, refused, failed;
};

/*
 * Checks one record from `origin`, and stores it if it is new. With `place`, it must belong there,
 * and a new one is also added to `known`, the entries at that place.
 */
void team_accept(struct cache *cache, const char *record, const char *origin, const char *place,
                 struct entry_list *known, struct team_result *result);
/* Does that for all that one remote has at a place. See transport.h for `thorough`. */
void team_fetch(struct cache *cache, struct remote *remote, const char *place, bool thorough,
                struct entry_list *known, struct team_result *result);
/* Fetches a place from every remote. */
void team_refresh(struct cache *cache, const char *place, struct team_result *result);
/* Appends the places that any remote has, sorted. */
void team_list(struct cache *cache, struct strvec *places, struct team_result *result);

/* Signs one of the user's own entries, if it is unsigned and there is a key. False if it stays so. */
bool team_sign(struct cache *cache, struct entry *entry);
/* Leaves an entry for team_flush(), which passes over one that is not in the store by then. */
void team_queue(const struct cache *cache, const struct entry *entry);
/* Pushes a signed entry to every writable remote. A push that fails waits for team_flush(). */
void team_push(struct cache *cache, const struct entry *entry, struct team_result *result);
void team_flush(struct cache *cache, struct team_result *result);
bool team_has_writable_remote(const struct cache *cache);

#endif
