/*
 * The state of a search, saved in the cache after every step. A later run replays the search over
 * the saved trials, which cost nothing, and goes on from there. No saved verdict admits a winner.
 */
#include "agent/search.h"
#include "cache/cache.h"

#include <stdlib.h>

#define CHECKPOINT_FORMAT 1

static json_t *save_trial(const struct trial *trial)
{
    json_t *json = trial_to_json(trial, true), *state = json_put_object(json, "state");
    json_put_int(state, "family", trial->family);
    json_put_text(state, "source", trial->source);
    json_put_bool(state, "trusted", trial->trusted);
    /* What could not be evaluated gets another chance. */
    json_put_bool(state, "judged", trial->judged && trial->status != VERDICT_FAILED);
    json_put_int(state, "status", trial->status);
    json_put_int(state, "stage", trial->stage);
    json_put_number(state, "speedup", trial->speedup);
    json_put_number(state, "roofline", trial->roofline);
    json_put_bool(state, "faster", trial->faster);
    json_put_text(state, "evidence", trial->evidence);
    return json;
}

void checkpoint_save(struct search *search)
{
    if (!search->request->cache)
        return;
    json_t *json = json_object();
    json_put_int(json, "format", CHECKPOINT_FORMAT);
    json_put_number(json, "seconds", search_seconds(search));
    json_put_int(json, "round", search->round);
    json_put_text(json, "plan", search->plan);
    json_object_set(json, "requests", search->requests);
    json_t *strategies = json_put_array(json, "strategies");
    for (size_t i = 0; i < search->strategies.count; i++)
        json_array_append_new(strategies, json_text(search->strategies.items[i]));
    json_t *trials = json_put_array(json, "trials");
    for (size_t i = 0; i < search->count; i++)
        json_array_append_new(trials, save_trial(search->trials[i]));

    struct buf text = {0};
    json_format(json, false, &text);
    cache_blob_put(search->request->cache, CACHE_CHECKPOINTS, search->checkpoint, text.data,
                   text.len);
    buf_release(&text);
    json_decref(json);
}

static bool load_trial(struct search *search, json_t *json)
{
    const json_t *state = json_object_get(json, "state");
    struct trial *trial = xmalloc(sizeof(*trial));
    *trial = (struct trial){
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
    bool sound = trial->generator && trial->strategy && trial->source &&
                 trial->parent < trial->id && trial->family >= 1 && trial->family <= trial->id &&
                 trial->stage <= STAGE_PROFILE && (trial->evidence || !trial->judged);
    if (sound)
        *ARRAY_PUSH(search->trials, search->count) = trial;
    else
        trial_free(trial);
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
    const json_t *trials = json_object_get(json, "trials");
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (!load_trial(search, json_array_get(trials, i)))
            break;
    search->resumed = search->count;
}

void checkpoint_load(struct search *search)
{
    struct cache *cache = search->request->cache;
    struct buf text = {0};
    if (cache && cache_blob_get(cache, CACHE_CHECKPOINTS, search->checkpoint, &text)) {
        json_t *json = json_parse(buf_str(&text), text.len, NULL);
        if (json_get_int(json, "format", 0) == CHECKPOINT_FORMAT)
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
