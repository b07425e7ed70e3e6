/*
 * The state of a search, saved in the cache after every step. A later run replays the search over
 * the saved entrants, which cost nothing, and goes on from there. No saved verdict admits a winner.
 */
#include "agent/search/search.h"
#include "cache/cache.h"

#define CHECKPOINT_FORMAT 2

void checkpoint_save(struct search *search, bool concluded)
{
    json_object_update_new(search->state, json_pack("{si sf sb si}", "format", CHECKPOINT_FORMAT,
                                                    "seconds", search_seconds(search), "concluded",
                                                    concluded, "round", search->round));
    SCOPED(buf) text = {0};
    json_format(search->state, false, &text);
    cache_blob_put(search->request->cache, CACHE_CHECKPOINTS, search->checkpoint, text.data,
                   text.len);
}

void checkpoint_load(struct search *search, bool even_concluded)
{
    SCOPED(buf) text = {0};
    cache_blob_get(search->request->cache, CACHE_CHECKPOINTS, search->checkpoint, &text);
    json_auto_t *saved = json_parse(text.data, text.len, NULL);
    if (json_get_int(saved, "format", 0) == CHECKPOINT_FORMAT &&
        (even_concluded || !json_get_bool(saved, "concluded"))) {
        search->earlier_seconds = json_get_number(saved, "seconds", 0);
        search->round = (unsigned)json_get_int(saved, "round", 0);
        json_array_extend(search->requests, json_object_get(saved, "requests"));
        json_put_text(search->state, "plan", json_get_text(saved, "plan"));
        json_object_set(search->state, "strategies", json_object_get(saved, "strategies"));
        const json_t *entrants = json_object_get(saved, "entrants");
        while (entrant_restore(search, json_array_get(entrants, search->count)))
            search->resumed++;
    }
}
