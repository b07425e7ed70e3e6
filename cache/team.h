/* Entries passing between this machine and the team. Nothing comes in unless a trusted key signed it. */
#ifndef GAIA_CACHE_TEAM_H
#define GAIA_CACHE_TEAM_H

#include "cache/state.h"

/* What a transfer did. Each refusal and failure has been reported with a warning. */
struct team_result {
    size_t added, present, refused, failed;
};

/* Stores what one remote has at a place, and adds what is new to `known`, the entries there. */
void team_fetch(struct cache *cache, struct remote *remote, struct entry_place place, bool thorough,
                struct entry_list *known, struct team_result *result);
/* Fetches each of these places from every remote. */
void team_refresh(struct cache *cache, const struct strvec *places, struct team_result *result);
/* Fetches every place. */
void team_pull(struct cache *cache, struct team_result *result);
/* Stores the entries in exported files. "-" is standard input. */
int team_import(struct cache *cache, const struct strvec *paths, struct team_result *result,
                struct error *err);

/* Signs one of the user's own entries if it is unsigned. One that stays so is counted as refused. */
bool team_sign(struct cache *cache, struct entry *entry, struct team_result *result);
/* Pushes a stored entry if it is trusted and can be signed. */
void team_offer(struct cache *cache, struct entry *entry, struct team_result *result);
/* Leaves an entry for team_flush(), which passes over one that is not in the store by then. */
void team_queue(const struct cache *cache, const struct entry *entry);
/* Pushes a signed entry to every writable remote. A push that fails waits for team_flush(). */
void team_push(struct cache *cache, const struct entry *entry, struct team_result *result);
void team_flush(struct cache *cache, struct team_result *result);
bool team_has_writable_remote(const struct cache *cache);

#endif
