/*
 * The state of a search, saved in the cache after every step. A later run replays the search over
 * the saved entrants, which cost nothing, and goes on from there. No saved verdict admits a winner.
 */
#include "agent/search/search.h"
#include "cache/cache.h"

#include <stdlib.h>

#define CHECKPOINT_FORMAT 1

static json_t *save_entrant(const struct entrant *entrant)
{
    json_t *json = entrant_to_json(entrant), *state = json_put_object(json, "state");
    json_put_int(state, "family", entrant->family);
    json_put_text(state, "source", entrant->source);
    json_put_bool(state, "trusted", entrant->trusted);
    /* What could not be evaluated gets another chance. */
    json_put_bool(state, "judged", entrant->judged && entrant->status != VERDICT_FAILED);
    json_put_int(state, "status", entrant->status);
    json_put_int(state, "stage", entrant->stage);
    json_put_number(state, "speedup", entrant->speedup);
    json_put_number(state, "roofline", entrant->roofline);
    json_put_bool(state, "faster", entrant->faster);
    json_put_text(state, "evidence", entrant->evidence);
    return json;
}

void checkpoint_save(struct search *search)
{
    if (!search->request->cache)
        return;
    json_t *json = json_object();
    json_put_int(json, "format", CHECKPOINT_FORMAT);
    json_put_number(json, "seconds", search_seconds(search));
    json_put_bool(json, "concluded", search->concluded);
    json_put_int(json, "round", search->round);
    json_put_text(json, "plan", search->plan);
    json_object_set(json, "requests", search->requests);
    json_t *strategies = json_put_array(json, "strategies");
    for (size_t i = 0; i < search->strategies.count; i++)
        json_array_append_new(strategies, json_text(search->strategies.items[i]));
    json_t *entrants = json_put_array(json, "entrants");
    for (size_t i = 0; i < search->count; i++)
        json_array_append_new(entrants, save_entrant(search->entrants[i]));

    struct buf text = {0};
    json_format(json, false, &text);
    cache_blob_put(search->request->cache, CACHE_CHECKPOINTS, search->checkpoint, text.data,
                   text.len);
    buf_release(&text);
    json_decref(json);
}

static bool load_entrant(struct search *search, json_t *json)
{
    const json_t *state = json_object_get(json, "state");
    struct entrant *entrant = xmalloc(sizeof(*entrant));
    *entrant = (struct entrant){
        .id = (unsigned)search->count + 1,
        .parent = (unsigned)json_get_int(json, "parent", 0),
        .family = (unsigned)json_get_int(state, "family", 0),
        .round = (unsigned)json_get_int(json, "round", 0),
        .generator = xstrdup(json_get_text(json, "generator")),
        .strategy = xstrdup(json_get_text(json, "strategy")),
        .knobs = xstrdup(json_get_text(json, "knobs")),
        .proposal = xstrdup(json_get_text(json, "source")),
        .source = xstrdup(json_get_text(state, "source")),
        .trusted = json_get_bool(state, "trusted"),
        .usage = model_usage_get(json),
        .judged = json_get_bool(state, "judged"),
        .status = (enum verdict_status)json_get_int(state, "status", 0),
        .stage = (enum verdict_stage)json_get_int(state, "stage", 0),
        .speedup = json_get_number(state, "speedup", 0),
        .roofline = json_get_number(state, "roofline", 0),
        .faster = json_get_bool(state, "faster"),
        .evidence = xstrdup(json_get_text(state, "evidence")),
        .record = json_incref(json),
        .at = json_get_number(json, "at_seconds", 0),
    };
    json_object_del(json, "state");
    bool sound = entrant->generator && entrant->strategy && entrant->source &&
                 entrant->parent < entrant->id && entrant->family >= 1 &&
                 entrant->family <= entrant->id && entrant->stage <= STAGE_PROFILE &&
                 (entrant->evidence || !entrant->judged);
    if (sound)
        *ARRAY_PUSH(search->entrants, search->count) = entrant;
    else
        entrant_free(entrant);
    return sound;
}

static void load_state(struct search *search, const json_t *json)
{
    search->earlier_seconds = json_get_number(json, "seconds", 0);
    search->round = (unsigned)json_get_int(json, "round", 0);
    search->plan = xstrdup(json_get_text(json, "plan"));
    json_array_extend(search->requests, json_object_get(json, "requests"));
    const json_t *strategies = json_object_get(json, "strategies");
    for (size_t i = 0; json_is_string(json_array_get(strategies, i)); i++)
        strvec_push(&search->strategies, json_string_value(json_array_get(strategies, i)));
    const json_t *entrants = json_object_get(json, "entrants");
    for (size_t i = 0; i < json_array_size(entrants); i++)
        if (!load_entrant(search, json_array_get(entrants, i)))
            break;
    search->resumed = search->count;
}

void checkpoint_load(struct search *search, bool even_concluded)
{
    struct cache *cache = search->request->cache;
    struct buf text = {0};
    if (cache && cache_blob_get(cache, CACHE_CHECKPOINTS, search->checkpoint, &text)) {
        json_t *json = json_parse(buf_str(&text), text.len, NULL);
        if (json_get_int(json, "format", 0) == CHECKPOINT_FORMAT &&
            (even_concluded || !json_get_bool(json, "concluded")))
            load_state(search, json);
        json_decref(json);
    }
    buf_release(&text);
}

void checkpoint_remove(struct search *search)
{
    if (search->request->cache)
        cache_blob_remove(search->request->cache, CACHE_CHECKPOINTS, search->checkpoint);
}
